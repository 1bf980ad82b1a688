import { existsSync, readFileSync, renameSync } from 'node:fs'
import { join } from 'node:path'
import { execa, execaSync } from 'execa'
import { expect, onTestFinished, test } from 'vitest'
import { stringify } from 'yaml'
import { health, killTunnel } from '../support/net.ts'
import { BASE, codes, echo, testProject } from '../support/project.ts'
import { standInProject } from '../support/stand-in-project.ts'
import { until } from '../support/until.ts'
import { startWatcher } from '../support/watcher.ts'

test('a watcher follows edits, survives a broken file, shares the host, and leaves everything running', async () => {
  const p = testProject()
  p.write('outside/soul.md', 'first')
  const a = echo('a', { files: { 'SOUL.md': { from: '../outside/soul.md' } } })
  p.declare(a)
  const watcher = await startWatcher(p, '--listen', '0', '--resync', '1h')
  onTestFinished(watcher.stop)
  await until(async () => (await watcher.get('/readyz')).ok)
  expect(watcher.log()[0].listen.address).toBe('127.0.0.1')
  expect(await p.json('reconcile', '--watch')).toMatchObject({ exitCode: 0, problems: [{ code: 'watch.running' }] })

  const soul = join((await p.status('a')).home, 'SOUL.md')
  p.write('outside/soul.md', 'second')
  await until(() => readFileSync(soul, 'utf8') === 'second')
  p.write('specs/.b.tmp', stringify(echo('b')))
  renameSync(join(p.dir, 'specs/.b.tmp'), join(p.dir, 'specs/b.yaml'))
  await until(() => health(BASE + 1))

  p.write('specs/fleet.yaml', 'apiVersion: sandkeeper/v1\nkind: [')
  await until(async () => (await watcher.get('/readyz')).status === 503)
  p.write('specs/c.yaml', stringify(echo('c')))
  const { pid } = await until(() => health(BASE))
  process.kill(pid, 'SIGKILL')
  await until(async () => ((await health(BASE))?.pid ?? pid) !== pid && (await health(BASE + 2)))
  p.declare(a)
  await p.apply()

  await p.run('pause', 'b')
  await killTunnel(BASE + 1)
  await until(() => watcher.log().some(({ code }) => code === 'sandbox.paused'))
  expect(await health(BASE + 1)).toBeUndefined()
  await p.run('resume', 'b')
  await until(() => health(BASE + 1))

  expect(await (await watcher.get('/metrics')).text()).toContain('sandkeeper_agent_restarts_total{sandbox="a"} 1')
  expect(await p.json('status')).toMatchObject({
    watcher: { running: true, pid: watcher.child.pid },
    sandboxes: [{ restarts: 1 }, {}, {}],
  })
  expect((await p.json('events', 'b')).events.slice(-3).map(({ kind }) => kind)).toEqual([
    'pause',
    'resume',
    'forward.start',
  ])
  expect((await watcher.stop()).exitCode).toBe(0)
  expect(await p.json('status')).toMatchObject({ exitCode: 0, watcher: { running: false } })
})

test("the spec's own checks show in status, and their output goes nowhere", async () => {
  const p = testProject()
  const checks = {
    bad: { command: ['sh', '-c', 'echo $((6*7))leak; exit 3'] },
    good: { command: ['true'] },
    slow: { command: ['sleep', '99'], timeout: '1s' },
  }
  p.declare(echo('a', { checks }))
  await p.apply()
  const status = await p.json('status')
  expect(status.sandboxes[0].conditions.filter(({ type }) => type.startsWith('Check/'))).toMatchObject([
    { status: 'False', message: 'exit status 3' },
    { status: 'True' },
    { status: 'False', reason: 'TimedOut' },
  ])
  expect([status.exitCode, p.transcript.join().includes('42leak')]).toEqual([0, false])
})

test('a scheduled snapshot that hangs gives way to healing, and is then taken again', async () => {
  const { os, p } = await standInProject()
  // This image's node hangs on the first request for a capture.
  const hung = join(p.dir, 'hung')
  const node = `#!/bin/sh
[ "$2" = - ] || exec ${process.execPath} "$@"
read -r call
case $call in *${btoa('{"operation":"capture')}*) mkdir ${hung} && exec sleep 600;; esac
{ echo "$call"; cat; } | ${process.execPath} -`
  p.write('image/node', node, { mode: 0o755 })
  os.addImage('hanging:1', join(p.dir, 'image'))
  p.declare(echo('a', { image: 'hanging:1', snapshots: { every: '6h' } }))
  const watcher = await startWatcher(p)
  onTestFinished(watcher.stop)
  await until(() => existsSync(hung))
  process.kill((await health(BASE)).pid, 'SIGKILL')

  await until(() => watcher.steps('a').filter((kind) => kind === 'snapshot.create').length === 2)
  expect(watcher.steps('a').slice(-3)).toEqual(['snapshot.create', 'agent.start', 'snapshot.create'])
  expect(watcher.log().filter(({ level }) => level === 'error')).toMatchObject([{ code: 'snapshot.gave-way' }])
  expect([await health(BASE), (await p.json('snapshot', 'list', 'a')).snapshots]).toMatchObject([
    { sandbox: 'a' },
    [{}],
  ])
})

function serviceProject() {
  const p = testProject({ env: { KEY: 'must-not-be-in-the-unit' } })
  p.write('bin/systemctl', '#!/bin/sh\necho "$@" >> "$HOME/systemctl.log"\n', { mode: 0o755 })
  p.env.PATH = `${p.dir}/bin:${p.env.PATH}`
  p.write('odd 100% $specs/a.yaml', stringify(echo('a', { env: { A: { fromEnv: 'KEY' }, B: { fromEnv: 'GIVEN' } } })))
  p.write('.config/sandkeeper/env', 'GIVEN=yes\n')
  return { p, unit: join(p.dir, '.config/systemd/user/sandkeeper.service') }
}

test('the service warns of what it would lack, and its removal ends only the watcher', async () => {
  const { p, unit } = serviceProject()
  const installed = await p.json('service', 'install', 'odd 100% $specs', '--listen')
  expect(installed.problems.filter(({ code }) => code === 'service.secret')).toMatchObject([
    { message: expect.stringContaining('KEY=...') },
  ])
  const text = readFileSync(unit, 'utf8')
  expect(text.trimEnd()).toBe((await p.run('service', 'print', 'odd 100% $specs', '--listen')).stdout)
  expect(text).toContain('odd 100%% $$specs"\n')
  expect(text).toMatch(/^KillMode=process$/m)
  expect(text).not.toMatch(/ExecStop|must-not-be/)

  expect(codes(await p.json('service', 'uninstall'))).toEqual([])
  expect([existsSync(unit), readFileSync(join(p.dir, 'systemctl.log'), 'utf8')]).toEqual([
    false,
    expect.stringContaining('--user disable --now'),
  ])
})

test('the service gets the proxy settings, but for a URL with a login, and says where that belongs', async () => {
  const { p, unit } = serviceProject()
  const passed = { HTTP_PROXY: 'http://proxy.test:3128', no_proxy: 'localhost', NODE_EXTRA_CA_CERTS: '/etc/ca.pem' }
  Object.assign(p.env, passed, { HTTPS_PROXY: 'http://me:hunter2@proxy.test', all_proxy: 'me:hunter2@proxy.test:1' })
  p.write('.config/sandkeeper/env', 'all_proxy=given\n')
  for (const command of ['install', 'print']) {
    const { problems } = await p.json('service', command, 'odd 100% $specs')
    expect(problems.filter(({ code }) => code === 'service.proxy')).toMatchObject([
      { message: expect.stringContaining(`HTTPS_PROXY=... to ${p.dir}/.config/sandkeeper/env`) },
    ])
  }
  const text = readFileSync(unit, 'utf8')
  for (const [name, value] of Object.entries(passed)) expect(text).toContain(`\nEnvironment=${name}=${value}\n`)
  expect([text, ...p.transcript].join()).not.toContain('hunter2')
})

test.skipIf(execaSync('systemd-analyze', ['--version'], { reject: false }).failed)(
  'systemd-analyze accepts the unit',
  async () => {
    const { p, unit } = serviceProject()
    await p.run('service', 'install', 'odd 100% $specs')
    const { all } = await execa('systemd-analyze', ['--user', 'verify', unit], {
      all: true,
      env: { XDG_RUNTIME_DIR: p.dir },
    })
    expect(all).not.toContain('sandkeeper')
  },
)
