import type { Change } from '../../../reconcilers/model/step.ts'
import { events as listEvents } from '../../operations/events.ts'
import { shortCommit } from '../../sources/git/commit.ts'
import { renderChange } from '../output/plan.ts'
import { noColors, table } from '../output/terminal.ts'
import type { Handler } from '../verb.ts'

const MAX_CHANGES = 3

function describeChanges(changes: Change[] = []): string {
  const shown = changes.slice(0, MAX_CHANGES).map((change) => renderChange(change, noColors))
  const more = changes.length > MAX_CHANGES ? [`${changes.length - MAX_CHANGES} more in -o json`] : []
  return shown.length > 0 ? ` [${[...shown, ...more].join('; ')}]` : ''
}

export const events: Handler<{ lines: number }> = (name, options) =>
  listEvents(options, { name, lines: options.lines }).map((report) => {
    const shown = report.json.events
    const rows = shown.map(({ time, sandbox, message, reason, error, rollback, commit, changes }) => [
      time.replace(/\.\d+/, ''),
      sandbox || '-',
      ...(shown.some((each) => each.commit) ? [shortCommit(commit)] : []),
      `${rollback ? 'rollback: ' : ''}${message}${reason ? `: ${reason}` : ''}${describeChanges(changes)}${error ? ` FAILED: ${error}` : ''}`,
    ])
    return { ...report, text: rows.length > 0 ? table(rows) : 'There are no events.' }
  })

events.blank = { events: [] }
