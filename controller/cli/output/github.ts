// What GitHub Actions shows of a run: annotations on the specs, and the job's summary.
import { appendFileSync } from 'node:fs'
import { relative } from 'node:path'
import { errorMessage } from '../../../agents/shared/errors.ts'
import type { Position, Problem } from '../../../reconcilers/model/problem.ts'
import { renderMarkdown, type Review } from './markdown.ts'
import { disarmed, note, oneLine } from './terminal.ts'

export function reportToGitHub(review: Review | undefined, problems: Problem[]): void {
  const annotations = new Set(problems.flatMap((each) => (each.at ? annotationOf(each, each.at) : [])))
  // The runner reads both streams, and stdout may be a document.
  for (const line of annotations) process.stderr.write(`${line}\n`)
  const file = process.env.GITHUB_STEP_SUMMARY
  try {
    if (file) appendFileSync(file, `${renderMarkdown(review, problems)}\n\n`)
  } catch (error) {
    note(`could not write the job summary: ${errorMessage(error)}`)
  }
}

function annotationOf({ severity, code, message, next }: Problem, { file, line, column }: Position): string {
  const path = relative(process.env.GITHUB_WORKSPACE ?? '.', file)
  const where = `file=${escaped(path, /[%:,]/g)},line=${line},col=${column},title=${code}`
  return `::${severity} ${where}::${escaped(disarmed(next ? `${message}. ${next}` : message), /%/g)}`
}

const escaped = (text: string, special: RegExp): string => oneLine(text).replace(special, encodeURIComponent)
