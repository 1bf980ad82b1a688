import { isError, problem, type Problem } from '../../reconcilers/model/problem.ts'
import { JSON_VERSION, problemAsJson } from '../operations/documents/problems.ts'
import { stateFolder } from '../operations/state-folder.ts'
import { type AsyncResult, unexpected } from '../util/result.ts'
import { reportToGitHub } from './output/github.ts'
import { renderMarkdown, type Review } from './output/markdown.ts'
import { renderProblems } from './output/problems.ts'
import { jsonText, note, onGitHub, print } from './output/terminal.ts'

export interface Globals {
  stateDir: string
  output: string
}

export interface CommandResult {
  /** For `-o json`, beside `version` and `problems`. */
  json?: object
  text?: string
  review?: Review
  problems?: Problem[]
  /** Left out: 1 if there is an error, else 0. */
  exitCode?: number
}

export type Handler<Options = object> = ((args: string[], options: Options & Globals) => AsyncResult<CommandResult>) & {
  /** The fields that its JSON has even when it fails. */
  blank?: object
  /** Its result is for a pull request too: as Markdown, and on GitHub Actions as annotations and a summary. */
  isReviewed?: boolean
}

/** The one place where a command's result becomes output and an exit status. */
export async function runHandler<Options>(
  verb: Handler<Options>,
  args: string[],
  given: Options & Partial<Globals>,
): Promise<void> {
  const options = { output: 'text', ...given, stateDir: stateFolder(given.stateDir, process.env) }
  const failed = (why: Problem): CommandResult => ({ problems: [why] })
  const report = await Promise.resolve()
    .then(() =>
      options.output === 'markdown' && !verb.isReviewed
        ? failed(problem('usage', '-o markdown is for validate, reconcile and apply'))
        : verb(args, options).match((done) => done, failed),
    )
    .catch((error: unknown) => failed(unexpected(error)))

  const { problems = [], exitCode } = report
  if (options.output === 'json') {
    print(jsonText({ version: JSON_VERSION, ...verb.blank, ...report.json, problems: problems.map(problemAsJson) }))
  } else if (options.output === 'markdown' && verb.isReviewed) print(renderMarkdown(report.review, problems))
  else {
    const { text } = report
    if (text) print(text)
    if (problems.length > 0) note(`${text ? '\n' : ''}${renderProblems(problems)}`)
  }
  if (verb.isReviewed && onGitHub()) reportToGitHub(report.review, problems)
  process.exitCode = exitCode ?? (problems.some(isError) ? 1 : 0)
}
