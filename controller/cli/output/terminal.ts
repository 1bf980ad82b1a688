import picocolors from 'picocolors'
import { escapeControls } from '../../operations/documents/text.ts'

export { escapeControls, jsonText } from '../../operations/documents/text.ts'

export type Colors = ReturnType<typeof picocolors.createColors>

export const isTerminal = (stream: NodeJS.WriteStream): boolean => stream.isTTY === true && process.env.TERM !== 'dumb'
const colorsFor = (stream: NodeJS.WriteStream): Colors =>
  picocolors.createColors(isTerminal(stream) && !process.env.NO_COLOR)

export const stdoutColors = colorsFor(process.stdout)
export const stderrColors = colorsFor(process.stderr)

export const noColors = picocolors.createColors(false)

export const onGitHub = (): boolean => process.env.GITHUB_ACTIONS === 'true'

/** GitHub's runner obeys a line that starts with `::` or holds `##[`. The escapes leave JSON's meaning as it is. */
export const disarmed = (text: string): string =>
  onGitHub() ? text.replace(/^(\s*)::/gm, '$1\\u003a:').replaceAll('##[', '##\\u005b') : text

export const write = (text: string): void => void process.stdout.write(disarmed(text))
export const print = (text: string): void => write(`${text}\n`)
export const note = (text: string): void => void process.stderr.write(disarmed(`${text}\n`))

export const oneLine = (text: string): string =>
  /^[ -~]*$/.test(text) ? text : escapeControls(text).replace(/\s*\n\s*/g, ' ')

export const plural = (count: number, noun: string, nouns = `${noun}s`): string =>
  `${count} ${count === 1 ? noun : nouns}`

/** Aligns plain cells, and lets `paint` colour them afterwards. */
export function table(rows: string[][], paint = (cell: string, _column: number, _row: number): string => cell): string {
  const cells = rows.map((row) => row.map(oneLine))
  const widths: number[] = []
  for (const row of cells) row.forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, cell.length)))
  const pad = (cell: string, column: number): string => ' '.repeat((widths[column] ?? 0) - cell.length + 2)
  return cells
    .map((row, index) =>
      row
        .map((cell, column) => `${paint(cell, column, index)}${pad(cell, column)}`)
        .join('')
        .trimEnd(),
    )
    .join('\n')
}
