import { type ImportRequest, importSandboxes as importRunning } from '../../operations/import/import.ts'
import { callerOf } from '../caller.ts'
import { table } from '../output/terminal.ts'
import type { Handler } from '../verb.ts'

export const importSandboxes: Handler<ImportRequest> = ([folder = 'specs'], options) =>
  importRunning(callerOf(options), { ...options, folder }).map((report) => {
    if (!report.json) return report
    const rows = report.json.sandboxes.map(({ name, agent, gateway, ports, adopt, file }) => [
      ...[name, agent, gateway, Object.values(ports).join(' ') || '-'],
      ...[adopt ? 'adopted' : 'fully managed', file ?? '(has one)'],
    ])
    const next = options.dryRun ? 'Nothing was written.' : `Next: sandkeeper reconcile ${folder} --dry-run`
    const text =
      rows.length > 0
        ? `${table([['NAME', 'AGENT', 'GATEWAY', 'PORTS', 'AS', 'SPEC'], ...rows])}\n\n${next}`
        : 'There is nothing to import.'
    return { ...report, text }
  })

importSandboxes.blank = { sandboxes: [] }
