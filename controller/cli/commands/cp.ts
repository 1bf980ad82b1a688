import { isError } from '../../../reconcilers/model/problem.ts'
import type { CopyProgress } from '../../operations/caller.ts'
import { copy } from '../../operations/copy/copy.ts'
import { callerOf } from '../caller.ts'
import { isTerminal, note, oneLine, plural } from '../output/terminal.ts'
import type { Handler } from '../verb.ts'

const live = isTerminal(process.stderr)
  ? (await import('log-update')).createLogUpdate(process.stderr, { showCursor: true })
  : undefined

/** Without a terminal, a line this often. */
const LINE_MS = 5000
const UNITS = ['B', 'KiB', 'MiB', 'GiB']

export const cp: Handler = ([source = '', destination = ''], options) => {
  let lastLine = performance.now()
  const copying = (progress: CopyProgress): void => {
    const line = `Copying: ${amountOf(progress)}`
    if (live) return live(line)
    if (performance.now() - lastLine < LINE_MS) return
    lastLine = performance.now()
    note(line)
  }
  // The first signal lets the copy clear away the file that it is writing, and a second ends the process.
  const interrupted = new AbortController()
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => interrupted.abort())

  return copy({ ...callerOf(options, { copying }), signal: interrupted.signal }, source, destination)
    .orTee(() => live?.clear())
    .andTee(({ json, problems }) => {
      live?.clear()
      const verb = problems.some(isError) ? 'Copied only' : 'Copied'
      note(`${verb} ${amountOf(json)} to ${oneLine(json.destination)}`)
    })
}

cp.blank = { name: '', destination: '', files: 0, bytes: 0 }

const amountOf = ({ files, bytes, totalBytes }: Omit<CopyProgress, 'sandbox'>): string =>
  `${plural(files, 'file')} (${sizeOf(bytes)}${totalBytes ? ` of ${sizeOf(totalBytes)}` : ''})`

function sizeOf(bytes: number): string {
  const power = UNITS.findLastIndex((_, at) => at === 0 || bytes >= 1024 ** at)
  return `${(bytes / 1024 ** power).toFixed(power && 1)} ${UNITS[power]}`
}
