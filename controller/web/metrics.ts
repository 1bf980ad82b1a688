import { Counter, Gauge, Registry } from 'prom-client'
import { lastBackupOf } from '../../reconcilers/status/backup-health.ts'
import { latestSnapshotOf } from '../../reconcilers/model/observed.ts'
import { conditionsOf } from '../../reconcilers/status/conditions.ts'
import { lastAppliedTarget } from '../../reconcilers/planner/fallback.ts'
import { readSync, type SyncStatus } from '../operations/sync.ts'
import type { Watcher } from '../watch/watcher.ts'

export interface Metrics {
  countStep(sandbox: string, kind: string, failed: boolean): void
  text(watcher: Watcher): Promise<string>
}

export function metrics(): Metrics {
  const registry = new Registry()
  const named = (name: string, help: string, ...labelNames: string[]): ConstructorParameters<typeof Counter>[0] => ({
    name: `sandkeeper_${name}`,
    help,
    labelNames,
    registers: [registry],
  })
  const gauge = (name: string, help: string, ...labels: string[]): Gauge =>
    new Gauge({ ...named(name, help, ...labels), collect: undefined })
  const steps = new Counter(named('steps_total', 'Steps that this watcher has run.', 'sandbox', 'kind', 'result'))
  const restarts = new Counter(named('agent_restarts_total', 'Automatic restarts of the agent.', 'sandbox'))
  const ready = gauge('sandbox_ready', '1 while the agent answers through its forward.', 'sandbox')
  const stalled = gauge('sandbox_stalled', '1 while the sandbox is Stalled.', 'sandbox')
  const condition = gauge('sandbox_condition', '1 for a condition that is True, else 0.', 'sandbox', 'type')
  const snapshot = gauge(
    'last_snapshot_timestamp_seconds',
    'Of the newest good snapshot, where there is a schedule.',
    'sandbox',
  )
  const backup = gauge('last_backup_timestamp_seconds', 'Of the newest good backup from this host.', 'sandbox')
  const failing = gauge('backup_failing', '1 while backups fail or are overdue.', 'sandbox', 'reason')
  const valid = gauge('specs_valid', '1 while the specs load without an error.')
  const commit = gauge('source_commit_info', '1 for the commit in force.', 'source', 'commit')
  const pinned = gauge('source_pinned', '1 while the source is pinned.', 'source')
  const refused = gauge(
    'source_failing',
    '1 while a commit is refused, or the specs cannot be read.',
    'source',
    'commit',
    'code',
  )
  const unapplied = gauge(
    'spec_failing',
    "1 while a fault keeps the sandbox's spec from being applied.",
    'sandbox',
    'commit',
    'code',
  )
  const rollout = gauge('rollout_state', "1 for the last rollout's state, and 0 for the others.", 'state')
  const members = gauge('rollout_sandboxes', "The last rollout's sandboxes in each state.", 'state')

  const setSync = (sync: SyncStatus): void => {
    for (const { source, ...each } of sync.sources) {
      if (each.commit) commit.set({ source, commit: each.commit }, 1)
      pinned.set({ source }, Number(each.pinned !== undefined))
    }
    for (const { source, sandbox, commit = '', code } of sync.failures) {
      if (sandbox) unapplied.set({ sandbox, commit, code }, 1)
      else refused.set({ source, commit, code }, 1)
    }
    if (!sync.rollout) return
    for (const state of ['progressing', 'soaking', 'halted', 'complete'])
      rollout.set({ state }, Number(state === sync.rollout.state))
    const all = sync.rollout.stages.flatMap(({ sandboxes }) => sandboxes)
    for (const state of ['waiting', 'changing', 'soaking', 'done', 'failed'])
      members.set({ state }, all.filter((each) => each.state === state).length)
  }

  return {
    countStep: (sandbox, kind, failed) => steps.inc({ sandbox, kind, result: failed ? 'failed' : 'done' }),
    text: async (watcher) => {
      const sync = await readSync(watcher.store)
      for (const metric of [commit, pinned, refused, unapplied, rollout, members]) metric.reset()
      if (sync.isOk()) setSync(sync.value)
      for (const metric of [restarts, ready, stalled, condition, snapshot, backup, failing]) metric.reset()
      valid.set(Number(watcher.specsAreValid))
      for (const [sandbox, { view, checks }] of watcher.workers) {
        const target = view && lastAppliedTarget(view)
        const conditions = target ? conditionsOf(target, { ...view, checks }) : []
        const holds = (type: string): number =>
          Number(conditions.some((each) => each.type === type && each.status === 'True'))
        ready.set({ sandbox }, holds('Ready'))
        stalled.set({ sandbox }, holds('Stalled'))
        for (const { type } of conditions) condition.set({ sandbox, type }, holds(type))
        restarts.inc({ sandbox }, view?.record.restarts ?? 0)
        const taken = target?.desired.snapshots.everyMs && view ? latestSnapshotOf(target.desired, view) : undefined
        if (taken?.is === 'present') snapshot.set({ sandbox }, taken.value / 1000)
        const last = view && lastBackupOf(sandbox, view.record)
        if (last) backup.set({ sandbox }, last.at / 1000)
        const backups = conditions.find(({ type }) => type === 'BackupsCurrent')
        if (backups) failing.set({ sandbox, reason: backups.reason }, Number(backups.status === 'False'))
      }
      return registry.metrics()
    },
  }
}
