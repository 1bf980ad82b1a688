// An agent's dotenv file can hold its owner's keys, so its content never leaves the sandbox.
import { readFileSync, statSync } from 'node:fs'
import { swapFile } from './files.ts'
import { realPath } from '../system/paths.ts'
import type { Requests } from '../shared/protocol.ts'
import { GuestError } from '../shared/errors.ts'

// One assignment, with a quoted value that may span lines.
const ASSIGNMENT = /^\uFEFF?[ \t]*(?:export[ \t]+)?'?(\w+)'?[ \t]*=[ \t]*(?:"(?:\\.|[^"\\])*"|'[^']*')?.*/gm

/** Reads as the agent would, through links too: what counts here is what the agent will see. */
function read(home: string, file: string): string {
  try {
    const path = realPath(`${home}/${file}`)
    return statSync(path).isFile() ? readFileSync(path, 'utf8') : ''
  } catch {
    return ''
  }
}

export function overriddenVariables({ home, file, variables }: Requests['env.disarm']): string[] {
  const assigned = [...read(home, file).matchAll(ASSIGNMENT)].map((match) => match[1])
  return variables.filter((name) => assigned.includes(name))
}

/** Comments the lines out instead of deleting them: a value may be its owner's only copy. */
export function disarm({ home, file, variables }: Requests['env.disarm']): object {
  const expected = read(home, file)
  const content = expected.replace(ASSIGNMENT, (line, name: string) =>
    variables.includes(name) ? line.replace(/^/gm, '# overridden by sandkeeper: ') : line,
  )
  if (content === expected || swapFile({ home, file, expected, content }).swapped) return {}
  throw new GuestError('guest.busy', `${file} was edited while sandkeeper was writing it`)
}
