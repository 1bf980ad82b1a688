import { describeAge } from '../../../reconcilers/model/retention.ts'
import { conditionOf, type Status } from '../../operations/status.ts'
import { shortCommit } from '../../sources/git/commit.ts'
import type { WatcherStatus } from '../../state/heartbeat.ts'
import type { SyncStatus } from '../../operations/sync.ts'
import { renderRollout } from './rollout.ts'
import { oneLine, stdoutColors as colors, table } from './terminal.ts'

const COLUMNS = { SANDBOX: 'SandboxReady', AGENT: 'AgentHealthy', MARKER: 'MarkerPublished', FORWARDS: 'ForwardsReady' }

export function renderStatus(sandboxes: Status[], detailed: boolean): string {
  const fromGit = sandboxes.some(({ commit }) => commit)
  const backedUp = sandboxes.some((each) => conditionOf(each, 'BackupsCurrent'))
  const rows = sandboxes.map((each) => [
    each.name,
    ['Paused', 'Stalled'].find((type) => conditionOf(each, type)?.status === 'True') ??
      (each.ready ? 'Ready' : each.running ? 'Degraded' : 'Stopped'),
    ...Object.values(COLUMNS).map((type) => conditionOf(each, type)?.reason ?? '-'),
    `${each.restarts}`,
    ...(backedUp ? [each.lastBackup ? describeAge(Date.parse(each.lastBackup.taken), Date.now()) : '-'] : []),
    ...(fromGit ? [shortCommit(each.commit)] : []),
    Object.values(each.urls).join(' '),
  ])
  const optional = [...(backedUp ? ['BACKUP'] : []), ...(fromGit ? ['COMMIT'] : [])]
  const overview = table(
    [['NAME', 'STATE', ...Object.keys(COLUMNS), 'RESTARTS', ...optional, 'URLS'], ...rows],
    (cell, column, row) =>
      row === 0 ? colors.bold(cell) : column === 1 ? (cell === 'Ready' ? colors.green : colors.yellow)(cell) : cell,
  )
  const details = (detailed ? sandboxes : []).flatMap(({ name, conditions, remoteDashboard: remote }) => [
    `${colors.bold(name)}\n${table(conditions.map((each) => ['', each.type, each.status, each.reason, each.message]))}`,
    ...(remote
      ? [`  For its dashboard on another machine, run this there and open ${remote.url}\n    ${remote.command}`]
      : []),
  ])
  return [overview, ...details].join('\n\n')
}

/** The commit in force of each source, and the rollout. The failures are among the problems. */
export function renderSync({ sources, rollout }: SyncStatus): string[] {
  const lines = sources.flatMap(({ source, commit, pinned }) => {
    const pin = pinned ? `, pinned at ${shortCommit(pinned)}` : ''
    return commit || pinned ? oneLine(`Specs: ${source} at ${shortCommit(commit)}${pin}.`) : []
  })
  return [...(lines.length > 0 ? [lines.join('\n')] : []), ...(rollout ? [renderRollout(rollout)] : [])]
}

export function describeWatcher(watcher: WatcherStatus | null): string {
  if (!watcher) return 'No watcher has run.'
  const age = Math.round((Date.now() - Date.parse(watcher.heartbeat)) / 1000)
  return watcher.running
    ? `Watcher: PID ${watcher.pid}, heartbeat ${age} s ago.`
    : `No watcher is running; the last heartbeat was at ${watcher.heartbeat}.`
}
