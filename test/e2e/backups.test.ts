import * as fs from 'node:fs'
import { join } from 'node:path'
import { execa } from 'execa'
import { describe, expect, onTestFinished, test } from 'vitest'
import { stringify } from 'yaml'
import { health, serve } from '../support/net.ts'
import { BASE, codes, echo, host, kinds, RANGES, testProject } from '../support/project.ts'
import { hasRestic, restServer } from '../support/restic.ts'
import { until } from '../support/until.ts'
import { startWatcher } from '../support/watcher.ts'

const PASSWORD = 'the-repository-password'
const password = { fromEnv: 'BACKUP_PASSWORD' }
const declareHost = (p, spec) =>
  p.write('specs/host.yaml', stringify(host({ runtime: 'local', portRanges: RANGES, ...spec })))
const filesIn = (folder) =>
  fs
    .readdirSync(folder, { recursive: true, withFileTypes: true })
    .flatMap((each) => (each.isFile() ? join(each.parentPath, each.name) : []))

/** Puts a restic first on the PATH that notes its arguments, and gives those so far. */
async function noteCalls(p) {
  const { stdout: real } = await execa('sh', ['-c', 'command -v restic'])
  p.write('bin/restic', `#!/bin/sh\necho "$*" >> ${p.dir}/calls\nexec ${real} "$@"\n`, { mode: 0o755 })
  p.write('calls', '')
  p.env.PATH = `${p.dir}/bin:${p.env.PATH}`
  return () => fs.readFileSync(join(p.dir, 'calls'), 'utf8')
}

describe.skipIf(!hasRestic)('with the real restic', () => {
  test('a backup is whole, restores by restic alone and by sandkeeper, and outlives its sandbox', async () => {
    const p = testProject({ env: { BACKUP_PASSWORD: PASSWORD } })
    const calls = await noteCalls(p)
    const repository = join(p.dir, 'repository')
    p.declare(echo('scout', { snapshots: { exclude: ['sets/**'] } }))
    await p.apply()
    await p.run('chat', 'scout', 'one')
    await p.sh('scout', 'echo TOKEN=first-login > .echo/.env; echo first > .netrc; head -c 3000000 /dev/urandom > big')
    await p.sh('scout', 'mkdir sets; echo same > sets/a; echo old > sets/b')
    const { pid } = await p.launchRecord('scout')

    declareHost(p, { backup: { repository: '../repository', password, keep: { last: 2 } } })
    expect([kinds(await p.plan()), calls()]).toEqual([['backup.configure', 'backup.create'], ''])
    const [listed, verified] = await Promise.all(
      ['list', 'verify'].map((verb) => p.json('backup', verb, '--specs', 'specs')),
    )
    expect([listed.exitCode, verified.exitCode, ...codes(listed), ...codes(verified)]).toEqual([
      0,
      1,
      'backup.no-repository',
      'backup.no-repository',
    ])
    await p.apply()
    const soFar = calls()
    expect([kinds(await p.apply()), (await p.launchRecord('scout')).pid]).toEqual([[], pid])
    expect((await p.run('status')).stdout).toMatch(/BACKUP .*\n.* \d+ seconds? old /)
    expect(calls()).toBe(soFar)

    const [, script] = /### Restoring with restic alone.*?```sh\n(.*?)```/s.exec(
      fs.readFileSync('docs/backups.md', 'utf8'),
    )
    const env = { HOME: p.dir, RESTIC_REPOSITORY: repository, RESTIC_PASSWORD: PASSWORD }
    await execa('sh', ['-ec', script], { cwd: p.dir, env })
    const byHand = (path) => fs.readFileSync(join(p.dir, 'scout', path), 'utf8')
    expect(['data/memory.jsonl', 'data/.env', 'workspace/.netrc'].map(byHand)).toEqual([
      '"one"\n',
      'TOKEN=first-login\n',
      'first\n',
    ])
    expect(JSON.parse(byHand('backup.json'))).toMatchObject({
      version: 1,
      serverKey: (await p.run('key', 'scout')).stdout,
      ports: { api: BASE },
      spec: { name: 'scout', agent: 'echo' },
    })

    // From here on, the shell has no password.
    delete p.env.BACKUP_PASSWORD
    const [kept] = (await p.json('backup', 'create', 'scout')).backups
    await p.run('chat', 'scout', 'two')
    await p.sh('scout', 'echo second > .netrc; echo new > sets/b')
    await p.run('backup', 'create', '--all')
    const { backups } = await p.json('backup', 'list', 'scout')
    expect(backups).toMatchObject([
      { ...kept, host: 'test', occasion: 'manual', sequence: 2, ports: { api: BASE } },
      { sequence: 3 },
    ])
    expect(backups[0].addedBytes).toBeLessThan(2000)

    expect(await p.json('backup', 'restore', 'scout', kept.id.slice(0, 8), '--yes')).toMatchObject({
      exitCode: 0,
      sandboxes: [{ ready: true }],
    })
    expect(await p.sh('scout', 'cat .echo/memory.jsonl .netrc .netrc.sandkeeper-kept*')).toBe('"one"\nfirst\nsecond')
    expect(await p.sh('scout', 'cat sets/*')).toBe('same\nold\nnew')
    expect(filesIn(join(p.state, 'sandboxes')).filter((file) => /fetched/.test(file))).toEqual([])

    // Which backups share which parts of the large file differs from run to run, so all parts are spoilt.
    for (const pack of filesIn(join(repository, 'data'))) {
      const bytes = fs.readFileSync(pack)
      for (let at = 50_000; at < bytes.length; at += 50_000) bytes[at] ^= 1
      fs.chmodSync(pack, 0o600)
      fs.writeFileSync(pack, bytes)
    }
    const refused = await p.json('backup', 'restore', 'scout', '--yes')
    expect([kinds(refused), codes(refused)]).toEqual([['backup.fetch'], ['backup.corrupt', 'restore.refused']])

    await p.run('destroy', 'scout', '--yes')
    expect(await p.json('backup', 'verify', 'scout', kept.id)).toMatchObject({
      exitCode: 1,
      backups: [{ id: kept.id, sound: false }],
    })
    const elsewhere = testProject({ env: { BACKUP_PASSWORD: PASSWORD } })
    expect((await elsewhere.json('backup', 'list', '--specs', join(p.dir, 'specs'))).backups).toEqual(backups)
    expect(fs.existsSync(elsewhere.state)).toBe(false)
    expect([calls(), ...p.transcript, fs.readFileSync(join(p.state, 'events.jsonl'))].join()).not.toContain(PASSWORD)
  })

  test("the latest backup is the host's own, beside an unrelated sandbox of that name", async () => {
    const [p, other] = [0, 1].map(() => testProject({ env: { BACKUP_PASSWORD: PASSWORD } }))
    const backup = { repository: join(p.dir, 'repository'), password }
    declareHost(p, { backup })
    other.write('specs/host.yaml', stringify(host({ runtime: 'local', portRanges: RANGES, backup }, 'other')))
    for (const each of [p, other]) each.declare(echo('a'))
    await p.apply()
    await other.apply('--start-fresh', '-n', 'a')
    const [own] = (await p.json('backup', 'list', 'a')).backups
    const { steps } = await p.json('backup', 'restore', 'a', '--yes')
    expect([own.host, JSON.stringify(steps[0])]).toEqual(['test', expect.stringContaining(own.id.slice(0, 8))])
  })

  test('a failing repository is a condition, a metric and an alert, and holds up no healing', async () => {
    const hook = await serve(() => [200, {}])
    onTestFinished(hook.close)
    const p = testProject({ env: { HOOK: `http://127.0.0.1:${hook.port}/` } })
    const server = await restServer(join(p.dir, 'repository'))
    p.write('password', PASSWORD)
    const backup = { repository: server.url, password: { fromFile: '../password' } }
    declareHost(p, { backup, alerts: { webhook: { fromEnv: 'HOOK' } } })
    p.declare(echo('a'))
    await p.apply()

    // A new password must be tried at once, and not only when the next backup is due.
    p.write('password', 'another-password')
    const watcher = await startWatcher(p, '--listen', '0')
    onTestFinished(watcher.stop)
    const metrics = async () => (await watcher.get('/metrics')).text()
    const alerts = () => hook.requests.map(({ body }) => JSON.parse(body).text)
    await until(() => alerts().length > 0)
    expect(alerts()[0]).toMatch(/a: backups fail: the password does not open the repository .* seconds? old$/)
    expect(await metrics()).toContain('sandkeeper_backup_failing{sandbox="a",reason="WrongPassword"} 1')
    expect(await p.json('status')).toMatchObject({ exitCode: 0, problems: [{ code: 'backup.not-current' }] })

    server.fault = 'silent'
    await until(() => server.unanswered > 0)
    const { pid } = await health(BASE)
    process.kill(pid, 'SIGKILL')
    await until(async () => ((await health(BASE))?.pid ?? pid) !== pid)
    expect(watcher.log()).toContainEqual(expect.objectContaining({ kind: 'backup.create', code: 'snapshot.gave-way' }))
    await watcher.stop()

    server.fault = undefined
    p.write('password', PASSWORD)
    await p.apply()
    expect(alerts().slice(1)).toEqual([expect.stringContaining('recovered: backups are current again')])
  })
})

test('doctor and the plan say when restic is missing, and the agent starts all the same', async () => {
  const p = testProject({ env: { BACKUP_PASSWORD: PASSWORD } })
  p.declare(echo('a'))
  await p.apply()
  // The system's own folders may have a restic, so the PATH gets only what is needed.
  await execa('sh', ['-ec', 'mkdir bin; for each in node sh flock git; do ln -s "$(command -v $each)" bin; done'], {
    cwd: p.dir,
  })
  p.env.PATH = join(p.dir, 'bin')
  declareHost(p, { backup: { repository: '../repository', password } })
  expect((await p.plan()).problems).toContainEqual(
    expect.objectContaining({ code: 'backup.no-restic', severity: 'warning' }),
  )
  expect(codes(await p.json('doctor'))).toContain('doctor.restic')
  process.kill((await health(BASE)).pid, 'SIGKILL')
  expect(await p.json('reconcile')).toMatchObject({ exitCode: 1, sandboxes: [{ ready: true }] })
  expect(await p.condition('a', 'BackupsCurrent')).toMatchObject({ status: 'False', reason: 'ResticMissing' })
})
