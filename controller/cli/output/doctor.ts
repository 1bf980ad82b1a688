import { unique } from '../../../reconcilers/model/values.ts'
import type { Diagnosis } from '../../operations/doctor/diagnosis.ts'
import type { Finding } from '../../operations/doctor/self-test/run.ts'
import { oneLine, stdoutColors as colors, table } from './terminal.ts'

type Row = Omit<Diagnosis, 'status'> & Pick<Finding, 'status'>

const PAINT = { ok: colors.green, warning: colors.yellow, error: colors.red, skipped: colors.dim }

function renderRows(rows: Row[]): string {
  return table(
    rows.map(({ status, check, message }) => [status, check, message]),
    (cell, column, row) => (column === 0 ? PAINT[rows[row]?.status ?? 'ok'](cell) : cell),
  )
    .split('\n')
    .map((line, row) => `${line}${rows[row]?.next ? `\n  ${oneLine(rows[row].next)}` : ''}`)
    .join('\n')
}

export function renderDoctor(checks: Diagnosis[], findings: Finding[], bundle?: string): string {
  const titleOf = ({ gateway, workspace }: Finding): string => `Self-test on gateway ${gateway}, workspace ${workspace}`
  const tests = unique(findings.map(titleOf)).map((title) => {
    const own = findings.filter((each) => titleOf(each) === title)
    return `${colors.bold(oneLine(title))}\n${renderRows(own.map((each) => ({ ...each, check: each.assumption })))}`
  })
  const written = bundle
    ? [`Wrote ${oneLine(bundle)}. It names sandboxes, hosts and paths, so read it before you send it.`]
    : []
  return [renderRows(checks), ...tests, ...written].join('\n\n')
}
