import { describe, expect, test } from 'vitest'
import { Estate } from './estate.ts'
import { watchAll } from './estate-histories.ts'
import { STRIDE } from './every-crash.ts'
import { ModelHost } from './host.ts'

const RECOVER = { recover: true }
const codes = ({ problems }) => problems.map(({ code }) => code)
const kinds = ({ steps }) => steps.map(({ kind }) => kind)
const memoryOn = (estate, name) => estate.hosts[name].files('a').get('memory')

/** The agent on the first host knows "1,2,", and its last backup "1,". */
async function running(names, spec?) {
  const estate = new Estate(names, spec)
  await estate.hosts.east.reconcile()
  estate.learn()
  estate.wait(3_600_000)
  await estate.hosts.east.reconcile()
  estate.learn()
  estate.wait(120_000)
  return estate
}

async function lost(spec?) {
  const estate = await running(['east'], spec)
  estate.replace('east')
  return { estate, east: estate.hosts.east }
}

/** Runs `attempt` with a `kill` that ends a run after its first effect, then its second, until no run is killed. */
async function killingEverywhere(attempt) {
  let killed = 0
  const kill = async (host, mode) => {
    let left = killed
    host.model.fate = (call, isEffect) =>
      isEffect && call !== 'disk.append' && left-- === 0 ? 'crash-after' : undefined
    const result = await host.reconcile(mode)
    host.model.fate = () => undefined
    return result === 'crashed'
  }
  while (await attempt(kill)) killed += STRIDE
  expect(killed).toBeGreaterThan(30)
}

describe('a lost host', () => {
  test('is blocked without --recover, and with it starts on its last backup', async () => {
    const { estate, east } = await lost()
    const blocked = await east.reconcile()
    expect([codes(blocked), east.model.effects]).toEqual([['recover.needed'], []])
    expect(blocked.problems[0].next).toMatch(/--recover -n a.*--start-fresh -n a/)

    const plan = await east.plan(RECOVER)
    expect(plan.steps.find(({ kind }) => kind === 'backup.fetch').reason).toContain('from host east, 2 minutes old')
    expect(kinds(plan)).not.toContain('key.generate')
    expect(codes(await east.reconcile(RECOVER))).toEqual([])
    expect([estate.running, memoryOn(estate, 'east'), estate.violations]).toEqual([['east'], '1,', []])
    expect(kinds(await east.reconcile(RECOVER))).toEqual([])
  })

  test('keeps its ports from a new sandbox, and says so where one is taken', async () => {
    const estate = new Estate(['east'], { ports: { dashboard: 'auto' } })
    estate.hosts.east.model.foreignPorts.add(18789)
    await estate.hosts.east.reconcile()
    const { ports } = estate.hosts.east.model.registry().a
    estate.replace('east')
    estate.hosts.east.specs = { 0: {}, a: estate.spec }
    expect(codes(await estate.hosts.east.reconcile(RECOVER))).toEqual(['recover.nothing'])
    expect(estate.hosts.east.model.registry().a.ports).toEqual(ports)

    estate.replace('east')
    estate.hosts.east.model.foreignPorts.add(ports.api)
    expect(codes(await estate.hosts.east.reconcile(RECOVER))).toEqual(['recover.port'])
  })

  test('loses a file that has left its spec since the backup', async () => {
    const { estate, east } = await lost({ files: { 'old.md': 'x' } })
    estate.commit({ files: undefined })
    await east.reconcile(RECOVER)
    expect([east.files('a').has('old.md'), memoryOn(estate, 'east')]).toEqual([false, '1,'])
  })

  test.each([
    ['is down', ({ repository }) => (repository.fault = 'backup.unreachable'), [{}, RECOVER]],
    ['has another password', ({ repository }) => (repository.password = 'other'), [{}, RECOVER]],
    ['is not there', ({ repository }) => (repository.backups = undefined), [RECOVER]],
  ])('is not created empty while the repository %s', async (_, spoil, modes) => {
    const { estate, east } = await lost()
    spoil(estate)
    for (const mode of modes) expect(codes(await east.reconcile(mode))).toEqual(['recover.unreadable'])
    expect(east.model.effects).toEqual([])
  })

  test('is planned without the password, with a warning', async () => {
    const { east } = await lost()
    delete east.env.BACKUP_PASSWORD
    const plan = await east.plan()
    expect(codes(plan)).toContain('recover.unchecked')
    expect(kinds(plan)).toContain('sandbox.create')
    expect(codes(await east.reconcile())).toContain('recover.unreadable')
  })

  test('starts empty on --start-fresh, and its backups stay', async () => {
    const { estate, east } = await lost()
    const ids = estate.repository.backups.map(({ id }) => id)
    expect(codes(await east.reconcile({ startFresh: true }))).toEqual(['recover.skipped'])
    expect([estate.running, memoryOn(estate, 'east')]).toEqual([['east'], undefined])
    expect(estate.repository.backups.map(({ id }) => id)).toEqual([...ids, expect.any(String)])
    expect(codes(await east.reconcile())).toEqual([])
  })

  test.each(['damaged', 'corrupt'])('passes over a %s backup', async (fault) => {
    const estate = await running(['east'])
    estate.wait(3_600_000)
    await estate.hosts.east.reconcile()
    estate.replace('east')
    estate.repository.backups.at(-1)[fault] = true
    expect(codes(await estate.hosts.east.reconcile(RECOVER))).toEqual(['recover.older'])
    expect([estate.running, memoryOn(estate, 'east')]).toEqual([['east'], '1,'])
  })

  test('is recovered under a new name that says renamedFrom', async () => {
    const { east } = await lost()
    east.specs = { b: { renamedFrom: 'a' } }
    expect(codes(await east.reconcile())).toEqual(['recover.needed'])
    await east.reconcile(RECOVER)
    expect([east.files('b').get('memory'), kinds(await east.reconcile())]).toEqual(['1,', []])
  })

  test('a destroyed sandbox is recovered with a warning of its newer, final snapshot', async () => {
    const { east } = (await running(['east'])).hosts
    await east.destroy('a', true)
    expect(codes(await east.plan(RECOVER))).toEqual(['recover.newer-snapshot'])
  })

  test('is not recovered as another kind of agent', async () => {
    const { east } = await lost()
    east.specs = { a: { agent: 'echo' } }
    expect([codes(await east.reconcile(RECOVER)), east.model.effects]).toEqual([['recover.other-agent'], []])
  })

  test('is recovered by the same command after a kill at any step', () =>
    killingEverywhere(async (kill) => {
      const { estate, east } = await lost()
      const wasKilled = await kill(east, RECOVER)
      expect(codes(await east.reconcile(RECOVER))).toEqual([])
      expect([estate.running, memoryOn(estate, 'east'), estate.violations]).toEqual([['east'], '1,', []])
      return wasKilled
    }))

  test('without backups, starts from a snapshot on --recover, and else empty as before', async () => {
    const old = new ModelHost({ a: { snapshots: { every: '6h' } } })
    await old.reconcile()
    old.model.snapshots[0].files.set('memory', 'saved')
    const host = new ModelHost(old.specs)
    host.model.snapshots = old.model.snapshots
    expect(codes(await host.plan())).toEqual(['snapshot.earlier'])
    expect(codes(await host.reconcile(RECOVER))).toEqual(['recover.snapshot'])
    expect([host.files('a').get('memory'), codes(await host.reconcile())]).toEqual(['saved', []])
  })

  test('a deleted sandbox with a snapshot comes back by itself, from its newer backup', async () => {
    const estate = await running(['east'], { snapshots: { every: '6h' } })
    const { east } = estate.hosts
    east.model.shutDown(east.model.sandboxes.get('a'), 'Deleting')
    east.model.sandboxes.delete('a')
    expect(codes(await east.reconcile())).toEqual([])
    expect([estate.running, memoryOn(estate, 'east')]).toEqual([['east'], '1,'])
  })

  async function deleteAfterBackup() {
    const estate = await running(['east'])
    const { east } = estate.hosts
    east.model.shutDown(east.model.sandboxes.get('a'), 'Deleting')
    east.model.sandboxes.delete('a')
    estate.mayLose = true
    return { estate, east }
  }

  test('a deleted sandbox without a snapshot comes back from the backup that its registry has recorded', async () => {
    const { estate, east } = await deleteAfterBackup()
    expect(codes(await east.reconcile())).toEqual(['sandbox.vanished'])
    expect([estate.running, memoryOn(estate, 'east'), east.model.violations]).toEqual([['east'], '1,', []])
    expect(await east.reconcile()).toMatchObject({ steps: [], problems: [] })
  })

  test('that return survives a kill after any effect', async () => {
    await killingEverywhere(async (kill) => {
      const { estate, east } = await deleteAfterBackup()
      const wasKilled = await kill(east)
      await east.reconcile()
      expect([estate.running, memoryOn(estate, 'east'), east.model.violations]).toEqual([['east'], '1,', []])
      return wasKilled
    })
  })

  test('a deleted sandbox still needs --recover if another state directory wrote its newest backup', async () => {
    const { estate, east: old } = await deleteAfterBackup()
    estate.replace('east')
    await estate.hosts.east.reconcile(RECOVER)
    expect([codes(await old.reconcile()), old.model.sandboxes.has('a')]).toEqual([['recover.needed'], false])
  })

  test('the old machine stops its agent once it sees that another of its name has the sandbox', async () => {
    const estate = await running(['east'])
    const old = estate.hosts.east
    estate.replace('east')
    await estate.hosts.east.reconcile(RECOVER)
    old.model.now += 3_600_000
    await old.reconcile()
    expect([old.agent('a'), codes(await old.reconcile())]).toEqual([undefined, ['recover.superseded']])
    estate.replace('east')
    await estate.hosts.east.reconcile(RECOVER)
    expect(memoryOn(estate, 'east')).toBe('1,')
  })

  test('an unrelated sandbox of the same name, in the same repository, takes nothing over', async () => {
    const estate = await running(['east'])
    const other = new Estate(['far']).hosts.far
    other.model.repository = estate.repository
    await other.reconcile({ startFresh: true })
    estate.hosts.east.model.reboot()
    expect([codes(await estate.hosts.east.reconcile()), estate.running]).toEqual([[], ['east']])
    estate.replace('east')
    await estate.hosts.east.reconcile(RECOVER)
    expect([memoryOn(estate, 'east'), estate.violations]).toEqual(['1,', []])
  })
})

describe('a move', () => {
  async function moving() {
    const estate = await running(['east', 'west'])
    estate.commit({ host: 'west' })
    return { estate, ...estate.hosts }
  }

  test('waits for the old host, and takes along all that the agent knows, there and back', async () => {
    const { estate, east, west } = await moving()
    expect([codes(await west.reconcile()), west.model.effects]).toEqual([['move.waiting'], []])
    expect(codes(await east.reconcile())).toEqual(['sandbox.moved'])
    expect(codes(await west.reconcile())).toEqual([])
    expect([estate.running, memoryOn(estate, 'west')]).toEqual([['west'], '1,2,'])

    estate.learn()
    estate.commit({ host: 'east' })
    expect(codes(await east.reconcile())).toEqual(['move.waiting'])
    await west.reconcile()
    expect(codes(await east.reconcile())).toEqual([])
    expect([estate.running, memoryOn(estate, 'east'), estate.violations]).toEqual([['east'], '1,2,3,', []])
  })

  test('needs only the two watchers, and the waiting one says so once', async () => {
    const { estate } = await moving()
    const [alone] = await watchAll(estate, ['west'])
    expect(alone.said.flatMap(codes)).toEqual(['move.waiting'])
    await watchAll(estate, ['west', 'east'])
    expect([estate.running, memoryOn(estate, 'west'), estate.violations]).toEqual([['west'], '1,2,', []])
  })

  test('that is reverted before the new host has come leaves the agent where it was', async () => {
    const { estate, east, west } = await moving()
    await east.reconcile()
    estate.commit({ host: 'east' }, ['east'])
    expect(kinds(await east.reconcile())).not.toContain('snapshot.restore')
    expect(codes(await west.reconcile())).toEqual(['move.waiting'])
    expect([estate.running, estate.violations]).toEqual([['east'], []])
  })

  test('is not given up while the old gateway fails to list the sandbox', async () => {
    const { estate, east, west } = await moving()
    east.model.unlisted = true
    const doubted = await east.reconcile()
    expect([codes(doubted), kinds(doubted)]).toEqual([['sandbox.disagreement'], []])
    east.model.unlisted = false
    for (const host of [east, west]) await host.reconcile()
    expect([estate.running, memoryOn(estate, 'west'), estate.violations]).toEqual([['west'], '1,2,', []])
  })

  test('starts no second agent where two hosts claim the sandbox at once', async () => {
    const { estate, east, west } = await moving()
    await east.reconcile()
    estate.commit({ host: 'east' }, ['east'])
    west.doom('backup.open', 'crash-before')
    await west.reconcile()
    east.doom('backup.open', 'crash-before')
    await east.reconcile()
    await Promise.all([east.reconcile(), west.reconcile()])
    const claims = estate.repository.backups.filter(({ generation }) => generation === 2)
    expect([claims.map(({ host }) => host).sort(), estate.violations]).toEqual([['east', 'west'], []])
  })

  test('is finished after a kill at any step on either host', () =>
    killingEverywhere(async (kill) => {
      const { estate, east, west } = await moving()
      const kills = [await kill(east), await kill(west)]
      for (const host of [east, west]) await host.reconcile()
      expect([estate.running, memoryOn(estate, 'west'), estate.violations]).toEqual([['west'], '1,2,', []])
      return kills.includes(true)
    }))

  test.each([
    ['names the new host', (estate) => estate.hosts.east.reconcile()],
    ['was never seen', () => {}],
  ])('a dead host that comes back to a spec that %s revives no stale data', async (_, comeBack) => {
    const { estate, east, west } = await moving()
    estate.cut('east')
    expect(codes(await west.reconcile(RECOVER))).toEqual(['recover.unreleased'])
    estate.learn()
    await comeBack(estate)
    estate.commit({ host: 'east' })
    expect([codes(await east.reconcile()), estate.running]).toEqual([['move.waiting'], ['west']])
    for (const host of [west, east]) await host.reconcile()
    expect([estate.running, memoryOn(estate, 'east'), estate.violations]).toEqual([['east'], '1,3,', []])
  })
})
