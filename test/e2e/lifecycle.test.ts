import { existsSync, readdirSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { execa } from 'execa'
import { expect, onTestFinished, test } from 'vitest'
import { health, killTunnel, serve, tunnelsOn } from '../support/net.ts'
import { BASE, codes, echo, kinds, testProject } from '../support/project.ts'

test('a dry run writes nothing, an apply ends with URLs that answer, and the next run has nothing to do', async () => {
  const p = testProject()
  p.declare(echo('b'), echo('a'))
  const dry = await p.run('reconcile', '--dry-run', '--detailed-exitcode')
  expect(dry).toMatchObject({ exitCode: 2, stdout: expect.stringContaining('Plan: 2 to create.') })
  expect(existsSync(p.state)).toBe(false)

  const { stdout, stderr } = await p.run('reconcile')
  expect(stdout.split('\n').slice(-2)).toEqual([
    `a  api  http://127.0.0.1:${BASE}`,
    `b  api  http://127.0.0.1:${BASE + 1}`,
  ])
  expect(stderr).toContain('does not isolate')
  expect(stdout + stderr).not.toContain('\x1b')
  expect(await health(BASE + 1)).toEqual({ status: 'ok', sandbox: 'b', pid: (await p.launchRecord('b')).pid })
  expect(await p.run('reconcile', '--dry-run', '--detailed-exitcode')).toMatchObject({
    exitCode: 0,
    stdout: 'No changes. 2 sandboxes checked.',
  })
  expect(await p.status('a')).toMatchObject({
    name: 'a',
    ready: true,
    ports: { api: BASE },
    urls: { api: `http://127.0.0.1:${BASE}` },
  })
})

test('it returns when its output is a pipe and its input never closes', async () => {
  const p = testProject()
  p.declare(echo('a'))
  expect(await p.piped()).toContain(`http://127.0.0.1:${BASE}`)
})

test('the server key is private, and survives restarts, changes and a stop, as does the memory', async () => {
  const p = testProject()
  p.declare(echo('a'))
  await p.apply()
  const key = (await p.run('key', 'a')).stdout
  expect((await p.run('chat', 'a', 'remember', 'me')).stdout).toBe('remember me')
  const { pid } = await health(BASE)
  expect(kinds(await p.json('restart', 'a'))).toEqual(['agent.stop', 'agent.start'])
  expect((await health(BASE)).pid).not.toBe(pid)

  p.declare(echo('a', { running: false }))
  await p.apply()
  expect(await health(BASE)).toBeUndefined()
  expect(await p.json('status')).toMatchObject({ exitCode: 0, sandboxes: [{ ready: false, ports: { api: BASE } }] })
  p.declare(echo('a', { env: { TZ: 'UTC' } }))
  await p.apply()

  expect((await p.run('key', 'a')).stdout).toBe(key)
  expect(readFileSync(join((await p.status('a')).home, 'memory.jsonl'), 'utf8')).toBe('"remember me"\n')
  expect(statSync(join(p.state, 'sandboxes/a/server-key')).mode & 0o777).toBe(0o600)
  expect(p.transcript.join() + readFileSync(join(p.state, 'registry.json'))).not.toContain(key)
})

test('a secret is stored for restarts, noticed when it changes, and never shown', async () => {
  const p = testProject({ env: { TOKEN: 'first-secret-value' } })
  const environment = async () => readFileSync(`/proc/${(await health(BASE)).pid}/environ`, 'utf8').split('\0')
  p.write('specs/key', 'a-server-key-of-my-own\r\n')
  p.declare(echo('a', { env: { SEEN: { fromEnv: 'TOKEN' } }, serverKey: { fromFile: 'key' } }))
  await p.apply()
  expect((await p.run('key', 'a')).stdout).toBe('a-server-key-of-my-own')

  delete p.env.TOKEN
  expect(await p.plan()).toMatchObject({
    exitCode: 0,
    steps: [],
    problems: [{ code: 'secret.unreadable', severity: 'warning' }],
  })
  expect((await p.run('restart', 'a')).exitCode).toBe(0)
  expect(await environment()).toContain('SEEN=first-secret-value')

  p.env.TOKEN = 'second-secret-value'
  await p.apply()
  expect((await environment()).filter((entry) => entry.includes('secret-value'))).toEqual(['SEEN=second-secret-value'])
  expect(readdirSync(join(p.state, 'sandboxes/a/secrets'))).toHaveLength(2)

  await p.sh('a', 'printf "leak second-secret-value \\033]0;title\\007\\b\\n" >> $R/run/sandkeeper-agent/api.log')
  expect((await p.run('logs', 'a', '-n', '1')).stdout).toBe('leak [secret] \\u0008')
  expect(p.transcript.join()).not.toContain('secret-value')
})

test('a foreign listener on our port is reported, left alive, and sent nothing', async () => {
  const p = testProject()
  p.declare(echo('a'))
  await p.apply()
  await killTunnel(BASE)
  const impostor = await serve(() => [200, { status: 'ok' }], { port: BASE })
  onTestFinished(impostor.close)

  expect(await p.json('reconcile')).toMatchObject({ exitCode: 1, steps: [], problems: [{ code: 'forward.conflict' }] })
  expect(codes(await p.json('chat', 'a', 'hello'))).toEqual(['chat.unreachable'])
  expect(await p.condition('a', 'Ready')).toMatchObject({ status: 'False', reason: 'PortConflict' })
  expect([impostor.server.listening, impostor.requests]).toEqual([true, []])
  await impostor.close()
  expect(kinds(await p.apply())).toEqual(['forward.start'])
})

test('a forward comes back on its bind address, and a frozen one is replaced', async () => {
  const p = testProject()
  p.declare(echo('a', { ports: { api: { bind: '127.0.0.2' } }, heal: { failures: 1 } }))
  await p.apply()
  const [frozen] = await tunnelsOn(BASE)
  process.kill(frozen.pid, 'SIGSTOP')
  expect(kinds(await p.apply())).toEqual(['forward.stop', 'forward.start'])
  expect(await tunnelsOn(BASE)).toMatchObject([{ bind: '127.0.0.2' }])
  expect((await p.status('a')).urls.api).toBe(`http://127.0.0.2:${BASE}`)
})

test('where the marker cannot be published, the agent does not start', async () => {
  const p = testProject()
  p.declare(echo('a'))
  await p.apply()
  const folder = join((await p.status('a')).home, '../../run/sandkeeper')
  process.kill((await health(BASE)).pid, 'SIGKILL')
  rmSync(folder, { recursive: true })
  p.write('elsewhere/api-port', `${BASE}\n`, { mode: 0o444 })
  symlinkSync(join(p.dir, 'elsewhere'), folder)
  expect(await p.json('reconcile')).toMatchObject({ exitCode: 1, steps: [], problems: [{ code: 'marker.refused' }] })
  expect(await health(BASE)).toBeUndefined()
})

test('a removed spec is only reported, and an invalid or emptied one is an error', async () => {
  const p = testProject()
  p.declare(echo('a'))
  await p.apply()
  p.declare(echo('a', { prots: {} }))
  expect(await p.json('reconcile')).toMatchObject({
    version: 1,
    exitCode: 1,
    steps: [],
    problems: [{ code: 'spec.unknown-key' }],
  })
  p.declare()
  expect(await p.json('reconcile')).toMatchObject({ exitCode: 1, problems: [{ code: 'spec.emptied', sandbox: 'a' }] })
  rmSync(join(p.dir, 'specs/fleet.yaml'))
  expect(await p.json('reconcile')).toMatchObject({
    exitCode: 0,
    steps: [],
    problems: [{ code: 'spec.removed', severity: 'warning' }],
  })
  expect(await health(BASE)).toMatchObject({ sandbox: 'a' })

  expect(codes(await p.json('destroy', 'a'))).toEqual(['consent.needed'])
  expect(await p.json('destroy', 'a', '--yes')).toMatchObject({ exitCode: 0, problems: [] })
  expect([await health(BASE), p.registry(), readdirSync(join(p.state, 'sandboxes'))]).toEqual([undefined, {}, []])
})

test('a sandbox belongs to its source, which every checkout of a repository shares', async () => {
  const p = testProject()
  p.declare(echo('a'))
  await p.apply()
  for (const [folder, remote] of [
    ['one', 'git@example.com:team/fleet.git'],
    ['two', 'https://bot:hunter2@example.com/team/fleet'],
  ]) {
    await execa('sh', ['-c', 'git init -q $0 && git -C $0 remote add origin $1 && cp -r specs $0', folder, remote], {
      cwd: p.dir,
    })
  }
  expect(await p.json('reconcile', 'one/specs')).toMatchObject({
    exitCode: 1,
    steps: [],
    problems: [{ code: 'source.other' }],
  })
  expect(kinds(await p.apply('two/specs', '--take-over'))).toEqual(['spec.accept'])
  expect(p.registry().a.source.id).toBe('example.com/team/fleet//specs')
  expect((await p.apply('one/specs')).steps).toEqual([])
  expect(codes(await p.json('reconcile'))).toEqual(['source.other'])
})

test('a selection applies only what it names', async () => {
  const p = testProject()
  p.declare(echo('a', {}, { team: 'ml' }), echo('b', { ports: { api: BASE } }), echo('c'))
  const touched = async (...args) => [...new Set((await p.plan(...args)).steps.map(({ sandbox }) => sandbox))]
  expect(await touched('-l', 'team!=ml')).toEqual(['b', 'c'])
  expect(await touched('--name', 'c')).toEqual(['c'])
  expect(codes(await p.plan('-l', 'team=ops'))).toEqual(['selection.empty'])
  expect((await p.apply('-l', 'team=ml')).sandboxes).toMatchObject([{ name: 'a', ports: { api: BASE + 1 } }])
})

test('exec passes on arguments, input and exit status', async () => {
  const p = testProject()
  p.declare(echo('a'))
  await p.apply()
  const result = await p.spawn(['exec', 'a', '--', 'sh', '-c', 'cat; echo " $0"; exit 7', '-o $(x)'], { input: 'in' })
  expect(result).toMatchObject({ exitCode: 7, stdout: 'in -o $(x)' })
  expect((await p.run('exec', 'b', '--', 'true')).stderr).toContain('there is no sandbox "b"')
})

test.each([
  ['cut short', (text) => text.slice(0, 40), 'state.damaged'],
  ['empty', () => '', 'state.damaged'],
  ['with a port that is none', (text) => text.replace(`"api": ${BASE}`, '"api": 70000'), 'state.damaged'],
  ['from a newer release', (text) => text.replace('"version": 1', '"version": 2'), 'state.newer'],
])('a registry that is %s stops every command, and stays as it is', async (_, damage, code) => {
  const p = testProject()
  p.declare(echo('a', { running: false }))
  await p.apply()
  const file = join(p.state, 'registry.json')
  const good = readFileSync(file, 'utf8')
  writeFileSync(file, damage(good))
  for (const args of [['reconcile'], ['status'], ['destroy', '--all', '--yes']])
    expect(codes(await p.json(...args))).toEqual([code])
  expect(readFileSync(file, 'utf8')).toBe(damage(good))
  writeFileSync(file, good)
})

test('eight runs at once make one agent and one forward for each sandbox', async () => {
  const p = testProject()
  p.declare(echo('a'), echo('b'), echo('c'))
  const steps = (await Promise.all(Array.from({ length: 8 }, () => p.apply()))).flatMap((run) => kinds(run))
  for (const kind of ['sandbox.create', 'agent.start', 'forward.start'])
    expect(steps.filter((each) => each === kind)).toHaveLength(3)
  expect(await Promise.all([0, 1, 2].map(async (index) => (await health(BASE + index)).sandbox))).toEqual([
    'a',
    'b',
    'c',
  ])
})

test('init writes specs that work, and overwrites nothing', async () => {
  const p = testProject({ hostSpec: null })
  expect((await p.run('init', 'real')).exitCode).toBe(0)
  expect(await p.run('validate', 'real')).toMatchObject({ exitCode: 0, stdout: 'Valid: 1 sandbox.', stderr: '' })
  expect(codes(await p.json('init', 'real'))).toEqual(['init.exists'])
  await p.run('init', '--runtime', 'local', '--name', '007')
  expect(kinds(await p.plan(), '007')).toContain('agent.start')
  expect(await p.json('reconcile', '--bogus')).toMatchObject({ version: 1, exitCode: 1, problems: [{ code: 'usage' }] })
})
