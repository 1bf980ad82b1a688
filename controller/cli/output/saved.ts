import { plural, table } from './terminal.ts'

/** The result of `snapshot create` and `backup create`: a row for each sandbox that was saved, and a summary. */
export function renderSaved(rows: string[][], missed: string[]): string {
  const total = plural(rows.length + missed.length, 'sandbox', 'sandboxes')
  const summary = `Saved ${rows.length} of ${total}.${missed.length > 0 ? ` Missed: ${missed.join(', ')}.` : ''}`
  return [table(rows), summary].filter(Boolean).join('\n')
}
