import { expect, test } from 'vitest'
import { backupsOf } from '../../reconcilers/model/backup.ts'
import { isError } from '../../reconcilers/model/problem.ts'
import { backupHealth } from '../../reconcilers/status/backup-health.ts'
import { codes, kinds } from '../support/project.ts'
import { settledHost } from './host.ts'

const HOUR = 3_600_000
const BACKUP = { repository: 's3:https://s3.example.com/agents', password: { fromEnv: 'BACKUP_PASSWORD' } }

async function backedUp(spec = {}, backup = {}) {
  const host = await settledHost({ a: spec })
  host.env.BACKUP_PASSWORD = 'first-password'
  host.settings = { backup: { ...BACKUP, ...backup } }
  expect((await host.reconcile()).problems).toEqual([])
  return host
}
const later = (host, ms) => ((host.model.now += ms), host.reconcile())
const reasonOf = ({ model }) => backupHealth('a', model.registry().a, model.now)?.reason
const storesPassword = ({ model }) =>
  [...model.disk].filter(([, text]) => text.includes('first-password')).map(([file]) => file)

test('adding, changing and removing backup changes no revision and restarts no agent', async () => {
  const host = await settledHost({ a: {} })
  const [{ pid }, { target }] = [host.agent('a'), host.model.registry().a]
  host.env.BACKUP_PASSWORD = 'first-password'
  host.settings = { backup: BACKUP }
  expect(kinds(await host.reconcile())).toEqual(['backup.configure', 'backup.create'])
  expect(storesPassword(host)).toEqual(['sandboxes/a/backup.json', 'backup.json'])
  host.settings = { backup: { ...BACKUP, every: '2h' } }
  expect((await host.reconcile()).steps).toMatchObject([
    { changes: [{ what: 'every', before: '3600s', after: '7200s' }] },
  ])
  host.settings = {}
  expect(kinds(await host.reconcile())).toEqual(['backup.configure'])
  expect([host.agent('a').pid, host.model.registry().a.target]).toEqual([pid, target])
  expect([storesPassword(host), reasonOf(host)]).toEqual([[], undefined])
})

test('a pass asks the repository only when a backup is due, also in a shell without the password', async () => {
  const host = await backedUp()
  delete host.env.BACKUP_PASSWORD
  host.model.fate = (call) => void expect(call).not.toMatch(/^backup/)
  expect(await later(host, HOUR / 2)).toMatchObject({ steps: [], problems: [{ code: 'secret.unreadable' }] })
  host.model.fate = () => undefined
  host.model.now += 3 * HOUR
  expect(reasonOf(host)).toBe('BackupOverdue')
  expect([kinds(await host.reconcile()), reasonOf(host)]).toEqual([['backup.create'], 'Current'])
})

test.each([
  ['backup.unreachable', 'RepositoryUnreachable'],
  ['backup.full', 'RepositoryFull'],
  ['backup.locked', 'RepositoryLocked'],
])('%s holds up no repair, change or snapshot, and is tried once a pass', async (code, reason) => {
  const host = await backedUp({ snapshots: { every: '1h' } })
  host.model.repository.fault = code
  host.model.tunnels.clear()
  host.specs.a.env = { TZ: 'UTC' }
  const result = await later(host, HOUR)
  expect(kinds(result).slice(-3)).toEqual(['forward.start', 'backup.create', 'snapshot.create'])
  expect([codes(result), reasonOf(host), host.model.serves(8642)]).toEqual([[code], reason, true])
  host.model.repository.fault = undefined
  expect([kinds(await host.reconcile()), reasonOf(host)]).toEqual([['backup.create'], 'Current'])
})

test('a new password is tried at once', async () => {
  const host = await backedUp()
  host.env.BACKUP_PASSWORD = 'second-password'
  expect([codes(await host.reconcile()), reasonOf(host)]).toEqual([['backup.wrong-password'], 'WrongPassword'])
  host.model.repository.password = 'second-password'
  expect([codes(await host.reconcile()), reasonOf(host), storesPassword(host)]).toEqual([[], 'Current', []])
})

test('a sandbox that stops is backed up once more, and is never overdue', async () => {
  const host = await backedUp()
  host.files('a').set('memory', 'last words')
  host.specs.a = { running: false }
  expect(kinds(await host.reconcile()).slice(-4)).toEqual([
    'agent.stop',
    'backup.create',
    'workspace.save',
    'sandbox.stop',
  ])
  expect(host.model.repository.backups.at(-1).files.get('memory')).toBe('last words')
  expect([kinds(await later(host, 100 * HOUR)), reasonOf(host)]).toEqual([[], 'Current'])
})

test('a stopped sandbox stays stopped when its backup fails', async () => {
  const host = await backedUp()
  host.model.repository.fault = 'backup.unreachable'
  host.specs.a = { running: false }
  expect(codes(await host.reconcile())).toEqual(['backup.unreachable'])
  expect([host.model.sandboxes.get('a').phase, host.model.violations]).toEqual(['Stopped', []])
  host.model.repository.fault = undefined
  expect(kinds(await host.reconcile())).toEqual(['sandbox.start', 'backup.create', 'workspace.save', 'sandbox.stop'])
})

test('retention spares the last backup that holds a database which has gone', async () => {
  const host = await backedUp({}, { keep: { last: 1 } })
  host.files('a').set('state.db', 'conversations')
  await later(host, HOUR)
  host.files('a').delete('state.db')
  await later(host, HOUR)
  await later(host, HOUR)
  expect(host.model.repository.backups.map(({ files }) => files.get('state.db'))).toEqual(['conversations', undefined])
})

test('a renamed sandbox is backed up at once, and retention leaves the backups of its old name', async () => {
  const host = await backedUp({}, { keep: { last: 1 } })
  host.specs = { b: { renamedFrom: 'a' } }
  expect((await host.reconcile({ allowReplace: true })).problems.filter(isError)).toEqual([])
  await later(host, HOUR)
  expect(backupsOf(host.model.repository.backups, 'b')).toMatchObject([
    { sandbox: 'a', sequence: 1 },
    { sandbox: 'b', sequence: 3, formerly: ['a'] },
  ])
})

test('a removal that fails is no failure of the backup, until it has failed for a day', async () => {
  const host = await backedUp({}, { keep: { last: 1 } })
  host.doom('backup.forget', 'fail', 2)
  expect([codes(await later(host, HOUR)), reasonOf(host)]).toEqual([[], 'Current'])
  expect([codes(await later(host, 25 * HOUR)), reasonOf(host)]).toEqual([[], 'RetentionFailed'])
  await later(host, HOUR)
  expect([reasonOf(host), host.model.repository.backups.map(({ sequence }) => sequence)]).toEqual(['Current', [4]])
})

test.each(['backup.open', 'backup.create', 'backup.forget'])(
  'a kill after %s is finished by the next pass',
  async (call) => {
    const host = await backedUp({}, { keep: { last: 1 } })
    host.doom(call, 'crash-after')
    expect(await later(host, HOUR)).toBe('crashed')
    await host.reconcile()
    expect(host.model.repository.backups).toMatchObject([
      { id: host.model.registry().a.lastBackup.id, taken: host.model.now },
    ])
  },
)
