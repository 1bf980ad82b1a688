import { errAsync } from 'neverthrow'
import { problem } from '../../../reconcilers/model/problem.ts'
import { denials as listDenials, type DenialsDocument } from '../../operations/denials.ts'
import { logs as readLogs, type LogsRequest } from '../../operations/logs.ts'
import { callerOf } from '../caller.ts'
import { stdoutIsOpen } from '../output/streams.ts'
import { table, write } from '../output/terminal.ts'
import type { Handler } from '../verb.ts'

export const logs: Handler<LogsRequest & { follow?: boolean; denied?: boolean }> = ([name = ''], options) => {
  if (options.follow && (options.denied || options.output !== 'text'))
    return errAsync(problem('usage', '--follow goes with neither --denied nor -o json'))
  const caller = callerOf(options)
  if (options.denied)
    return listDenials(caller, name).map((report) => ({ ...report, text: renderDenials(report.json) }))
  return readLogs(caller, name, options, options.follow ? writeWhileOpen : undefined).map((report) => ({
    ...report,
    text: report.json.lines.join('\n'),
  }))
}

function writeWhileOpen(text: string): boolean {
  if (!stdoutIsOpen()) return false
  write(text)
  return true
}

function renderDenials({ denials }: DenialsDocument): string {
  const hasPreset = denials.some(({ preset }) => preset)
  const rows = denials.map(({ count, host, port, binary, request, allow, preset }) => [
    `${count}`,
    port === undefined ? host : `${host}:${port}`,
    binary ?? request ?? '',
    allow,
    ...(preset ? [`- ${preset}`] : []),
  ])
  return rows.length > 0
    ? table([
        [
          'TIMES',
          'HOST',
          'BY',
          'TO ALLOW IT, ADD UNDER network.allow',
          ...(hasPreset ? ['OR UNDER network.presets'] : []),
        ],
        ...rows,
      ])
    : 'Nothing was refused.'
}
