// An agent's data through deletes that fail or die, sandboxes that vanish, and a state folder that is lost.
import { existsSync, mkdirSync, readdirSync, renameSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { execa } from 'execa'
import { expect, onTestFinished, test } from 'vitest'
import { stringify } from 'yaml'
import { killDuring } from '../support/kill.ts'
import { health, serve, tunnelsOn } from '../support/net.ts'
import { projectWithoutRoot } from '../support/not-root.ts'
import { BASE, codes, echo, host, kinds, RANGES, testProject } from '../support/project.ts'
import { until } from '../support/until.ts'
import { startWatcher } from '../support/watcher.ts'

const FILES = 2000
const REPLACE = ['reconcile', '--allow-replace']
const folderOf = (p) => join(p.state, 'local/sandboxes/a')
const many = (p) => join(folderOf(p), 'root/sandbox/.echo/many')
const memory = (p) => p.sh('a', 'cat .echo/memory.jsonl')
const snapshotsOf = async (p) => (await p.json('snapshot', 'list', 'a')).snapshots

async function withMemory(spec = {}, p = testProject()) {
  p.declare(echo('a', spec))
  await p.apply()
  await p.run('chat', 'a', 'remember')
  return p
}

function withSnapshotDir(more = {}) {
  const p = testProject()
  const disk = join(p.dir, 'disk')
  p.write('specs/host.yaml', stringify(host({ runtime: 'local', portRanges: RANGES, snapshotDir: disk, ...more })))
  return { p, disk }
}

async function endProcesses() {
  const pids = [(await health(BASE)).pid, ...(await tunnelsOn(BASE)).map(({ pid }) => pid)]
  for (const pid of pids) process.kill(pid, 'SIGKILL')
  await until(async () => (await tunnelsOn(BASE)).length === 0)
}

/** Kills the command once its delete has begun, and takes away what a delete that got further would have. */
async function dieWhileDeleting(p, args) {
  await p.sh('a', `mkdir .echo/many && cd .echo/many && seq ${FILES} | xargs touch`)
  const [before, run] = [readdirSync(many(p)), p.spawn(args)]
  const hasBegun = () => !existsSync(many(p)) || before.slice(0, 50).some((name) => !existsSync(join(many(p), name)))
  await until(() => hasBegun() || run.nodeChildProcess.exitCode !== null, 120_000, 1)
  run.kill('SIGKILL')
  expect(await run).toMatchObject({ signal: 'SIGKILL' })
  rmSync(join(many(p), '1'), { force: true })
}

test.each([
  ['the same spec', { resources: { cpu: 1 } }],
  ['a spec that was reverted', {}],
])('a replace that dies while it deletes loses no file, under %s', async (_, next) => {
  const p = await withMemory()
  p.declare(echo('a', { resources: { cpu: 1 } }))
  await dieWhileDeleting(p, REPLACE)
  p.declare(echo('a', next))
  expect(kinds(await p.apply('--allow-replace'))).not.toContain('workspace.save')
  expect([readdirSync(many(p)).length, await memory(p)]).toEqual([FILES, '"remember"'])
})

test('a destroy that dies while it deletes keeps its whole final snapshot as the latest', async () => {
  const p = await withMemory()
  await dieWhileDeleting(p, ['destroy', 'a', '--yes'])
  expect(await p.json('destroy', 'a', '--yes')).toMatchObject({ exitCode: 0 })
  const [final, ...others] = await snapshotsOf(p)
  const listing = (await execa('tar', ['-tzf', final.file])).stdout
  expect([listing.match(/^data\/many\/\d+$/gm).length, others, existsSync(folderOf(p))]).toEqual([FILES, [], false])
})

test('a read-only folder stops neither a replace nor a destroy, for a user who is not root', async () => {
  const p = await withMemory({}, await projectWithoutRoot())
  await p.sh('a', 'mkdir -p .echo/mod/x && echo kept > .echo/mod/x/f && chmod 555 .echo/mod/x .echo/mod')
  p.declare(echo('a', { resources: { cpu: 1 } }))
  await p.apply('--allow-replace')
  expect([await p.sh('a', 'cat .echo/mod/x/f'), await memory(p)]).toEqual(['kept', '"remember"'])
  expect(await p.json('destroy', 'a', '--yes')).toMatchObject({ exitCode: 0 })
  expect(existsSync(folderOf(p))).toBe(false)
})

test('a copy that outlives the registry is kept and named, and becomes a sandbox on request', async () => {
  const p = await withMemory()
  p.declare(echo('a', { resources: { cpu: 1 } }))
  await killDuring(p, 'a', REPLACE, ['sandbox.create'])
  for (const lost of [join(p.state, 'registry.json'), folderOf(p)]) rmSync(lost, { recursive: true, force: true })
  expect(await p.json('reconcile')).toMatchObject({
    exitCode: 1,
    steps: [],
    problems: [
      { code: 'local.ignored' },
      { code: 'replace.copy-found', message: expect.stringContaining('sandboxes/a/carry.tar.gz') },
    ],
  })
  await p.apply('--allow-replace')
  expect(await memory(p)).toBe('"remember"')
})

test('protect takes effect together with a pause', async () => {
  const p = await withMemory()
  p.declare(echo('a', { protect: true, paused: true }))
  await p.apply()
  expect(codes(await p.json('destroy', 'a', '--yes'))).toEqual(['sandbox.protected'])
  p.declare(echo('a'))
  await p.apply()
})

test('a sandbox that vanishes comes back from its newest sound snapshot, which stays; a destroyed one starts empty', async () => {
  const p = await withMemory({ snapshots: { every: '1s', keep: 2 } })
  const take = async () => (await p.json('snapshot', 'create', 'a')).snapshots[0]
  const [good, broken] = [await take(), await take()]
  await execa('truncate', ['-s', '-40', broken.file])
  await endProcesses()
  rmSync(folderOf(p), { recursive: true })

  expect((await p.plan()).steps).toContainEqual(
    expect.objectContaining({ kind: 'snapshot.restore', reason: expect.stringMatching(/ seconds? old$/) }),
  )
  for (let run = 0; run < 4; run++) await Promise.all([p.apply(), sleep(1100)])
  expect([await memory(p), existsSync(good.file)]).toEqual(['"remember"', true])

  await p.run('destroy', 'a', '--yes', '--no-snapshot')
  expect(codes(await p.apply())).toEqual([])
  expect(await p.sh('a', 'ls .echo')).not.toContain('memory')
})

test('after the state folder is lost, the snapshots in snapshotDir are named, kept, and restored', async () => {
  const { p } = withSnapshotDir()
  await withMemory({ snapshots: { every: '1s', keep: 1 } }, p)
  const [{ id }] = (await p.json('snapshot', 'create', 'a')).snapshots
  await endProcesses()
  rmSync(p.state, { recursive: true })

  expect((await p.plan()).problems).toMatchObject([{ code: 'snapshot.earlier', message: expect.stringContaining(id) }])
  for (let run = 0; run < 3; run++) await Promise.all([p.apply(), sleep(1100)])
  expect(await snapshotsOf(p)).toMatchObject([{ id }, { provisional: true }])
  expect(await p.json('snapshot', 'restore', 'a', '--yes')).toMatchObject({ exitCode: 0 })
  expect([await memory(p), codes(await p.plan())]).toEqual(['"remember"', []])
})

test("a clone of a running sandbox is warned of its snapshot's age", async () => {
  const p = await withMemory({ snapshots: { every: '6h' } })
  p.declare(echo('a', { snapshots: { every: '6h' } }), echo('b', { cloneFrom: { sandbox: 'a' } }))
  expect((await p.plan()).problems).toMatchObject([
    { code: 'clone.stale', message: expect.stringMatching(/ seconds? old\./) },
  ])
})

test('a snapshot from a clock that was a year ahead upsets neither the schedule nor the history', async () => {
  const p = await withMemory({ snapshots: { every: '6h', keep: 3 } })
  p.write('ahead.cjs', 'const { now } = Date; Date.now = () => now() + 365 * 86_400_000')
  await p.spawn(['reconcile'], { env: { NODE_OPTIONS: `--require ${p.dir}/ahead.cjs` } })
  const taken = []
  for (let run = 0; run < 4; run++) taken.push(kinds(await p.apply()).length)
  const years = (await snapshotsOf(p)).map((each) => Math.round((Date.parse(each.taken) - Date.now()) / 3e10) + 0)
  expect([taken, years]).toEqual([
    [1, 0, 0, 0],
    [0, 1, 0],
  ])
})

test('when the disk of snapshotDir goes away, status, a metric and the webhook say so, and the agent is still healed', async () => {
  const hook = await serve(() => [200, {}])
  onTestFinished(hook.close)
  const { p, disk } = withSnapshotDir({ alerts: { webhook: { fromEnv: 'HOOK' } } })
  p.env.HOOK = `http://127.0.0.1:${hook.port}`
  await withMemory({ snapshots: { every: '1s' } }, p)
  const watcher = await startWatcher(p, '--listen', `${BASE + 99}`, '--resync', '1s')
  onTestFinished(watcher.stop)
  renameSync(disk, `${disk}.away`)

  await until(() => hook.requests.some(({ body }) => body.includes(`${disk} is gone`)))
  expect(await p.condition('a', 'SnapshotsCurrent')).toMatchObject({ status: 'False', reason: 'SnapshotFailed' })
  await until(async () => (await (await watcher.get('/metrics')).text()).includes('type="SnapshotsCurrent"} 0'))
  const { pid } = await health(BASE)
  process.kill(pid, 'SIGKILL')
  await until(async () => ![undefined, pid].includes((await health(BASE))?.pid))

  mkdirSync(disk)
  await until(() => hook.requests.some(({ body }) => body.includes('recovered')))
})

test('a state folder that is deleted under a watcher starts no second agent, then or later', async () => {
  const p = await withMemory()
  const { pid } = await health(BASE)
  const [tunnel] = await tunnelsOn(BASE)
  onTestFinished(() => [pid, tunnel.pid].forEach((each) => process.kill(each, 'SIGKILL')))
  const watcher = await startWatcher(p, '--resync', '1s')
  onTestFinished(watcher.stop)
  await until(() => existsSync(join(p.state, 'watcher.json')))
  rmSync(p.state, { recursive: true, force: true, maxRetries: 5 })

  await until(() => watcher.text().includes('state.lost'))
  expect(watcher.steps('a')).toEqual([])
  await watcher.stop()
  expect((await p.json('reconcile')).problems).toMatchObject([{ message: expect.stringContaining('still runs') }])
  expect(await health(BASE + 1)).toBeUndefined()
})
