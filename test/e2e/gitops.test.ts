import { existsSync, mkdtempSync, readFileSync, renameSync, rmSync, symlinkSync } from 'node:fs'
import { basename, join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { stringify } from 'yaml'
import { health, killTunnel } from '../support/net.ts'
import { BASE, codes, echo, host, kinds, sandbox, testProject } from '../support/project.ts'
import { repositoryFor } from '../support/repository.ts'
import { until } from '../support/until.ts'
import { startWatcher } from '../support/watcher.ts'

async function setUp() {
  const p = testProject()
  return { p, repo: await repositoryFor(p) }
}

/** Each takes the newest commit to the host, and gives the result. */
const PATHS = {
  // Each job has a checkout of its own.
  async push(p, repo) {
    const job = async (...args) => {
      const cwd = mkdtempSync(join(p.dir, 'job-'))
      await repo.git('clone', repo.url, cwd)
      const { stdout, exitCode } = await p.spawn([...args, '-o', 'json'], { cwd })
      rmSync(cwd, { recursive: true })
      return { ...JSON.parse(stdout), exitCode }
    }
    const planned = await job('reconcile', '--dry-run', '--out', join(p.dir, 'plan.json'))
    return planned.exitCode === 0 ? job('apply', join(p.dir, 'plan.json')) : planned
  },
  pull: (p, repo) => p.json('reconcile', ...repo.pull),
}

test.each(Object.keys(PATHS))('%s: a commit that adds, one that changes, a broken one and a revert', async (path) => {
  const { p, repo } = await setUp()
  const deliver = () => PATHS[path](p, repo)
  const state = async () => {
    const { commit, home } = await p.status('a')
    return [commit, JSON.parse(readFileSync(join(home, 'config.json'), 'utf8')).mood]
  }
  p.declare(echo('a', { agentConfig: { mood: 'calm' } }))
  const added = await repo.commit()
  expect(await deliver()).toMatchObject({ exitCode: 0, sandboxes: [{ name: 'a', ready: true }] })
  expect(await state()).toEqual([added, 'calm'])

  p.declare(echo('a', { agentConfig: { mood: 'bold' } }))
  const changed = await repo.commit()
  expect(kinds(await deliver())).toContain('config.write')
  expect(await state()).toEqual([changed, 'bold'])
  expect((await p.json('events', 'a')).events.at(-1).commit).toBe(changed)

  const agent = await health(BASE)
  p.declare(echo('a', { agentConfg: {} }), echo('b'))
  const broken = await repo.commit()
  const refused = await deliver()
  expect(refused).toMatchObject({ exitCode: 1, steps: [] })
  expect(refused.problems[0]).toMatchObject({ code: 'spec.unknown-key', file: 'specs/fleet.yaml', line: 7 })
  expect([await state(), await health(BASE), Object.keys(p.registry())]).toEqual([[changed, 'bold'], agent, ['a']])

  const reverted = await repo.revert(broken, changed)
  expect((await deliver()).exitCode).toBe(0)
  expect(await state()).toEqual([reverted, 'calm'])

  const idle = await repo.commit()
  expect([(await deliver()).steps, await state()]).toEqual([[], [idle, 'calm']])
  expect((await p.run('status')).stdout).toContain(idle.slice(0, 8))
})

test('a saved plan holds no secret, may be made without one, and is refused once anything has moved', async () => {
  const { p } = await setUp()
  const save = () => p.plan('--out', 'plan.json')
  const refusal = async () => {
    const { exitCode, steps, problems } = await p.json('apply', 'plan.json')
    expect([exitCode, steps, problems[0].code]).toEqual([1, [], 'plan.stale'])
    return problems.map(({ message }) => message).join()
  }
  const a = echo('a', { env: { TOKEN: { fromEnv: 'HIDDEN' } } })
  p.declare(a)
  await save()
  expect(existsSync(p.state)).toBe(false)
  p.env.HIDDEN = 'a-hidden-value'
  expect((await p.json('apply', 'plan.json')).exitCode).toBe(0)
  expect(await refusal()).toMatch(/another run has applied.*would no longer record the spec/)

  await save()
  expect(readFileSync(join(p.dir, 'plan.json'), 'utf8')).not.toContain(p.env.HIDDEN)
  p.declare({ ...a, spec: { ...a.spec, running: false } }, echo('b'))
  expect(await refusal()).toMatch(/its spec has changed.*it has joined the specs/)
  p.declare(a)
  await killTunnel(BASE)
  expect(await refusal()).toContain(`it would now also forward 127.0.0.1:${BASE}`)
  expect(await health(BASE)).toBeUndefined()

  p.write('plan.json', '{"version":1}')
  expect(codes(await p.json('apply', 'plan.json'))).toEqual(['plan.invalid'])
})

test('a saved prune from a release that did not stop the agent first is still applied', async () => {
  const p = testProject()
  p.declare(echo('a'), echo('b', { running: false }))
  await p.apply()
  p.declare(echo('b', { running: false }))
  expect(kinds(await p.plan('--prune', '--out', 'plan.json'))).toContain('agent.stop')
  const saved = JSON.parse(readFileSync(join(p.dir, 'plan.json'), 'utf8'))
  saved.sandboxes.a.steps = [
    'take a final snapshot',
    `stop forward ${BASE}`,
    'delete the sandbox',
    'free its ports, and forget its keys',
  ]
  p.write('plan.json', JSON.stringify(saved))
  expect(await p.json('apply', 'plan.json')).toMatchObject({ exitCode: 0, problems: [] })
  expect(Object.keys(p.registry())).toEqual(['b'])
})

test('the last good commit is still healed while the remote is away or broken, and a dry run keeps nothing', async () => {
  const { p, repo } = await setUp()
  p.declare(echo('a'))
  await repo.commit()
  expect([kinds(await p.plan(...repo.pull)).length > 0, existsSync(p.state)]).toEqual([true, false])
  await p.apply(...repo.pull)
  expect(await p.plan()).toMatchObject({ steps: [], problems: [] })

  const expectHealed = async (cause) => {
    await killTunnel(BASE)
    const result = await p.json('reconcile', '--prune', ...repo.pull)
    expect([result.exitCode, codes(result), kinds(result)]).toEqual([1, [cause, 'git.last-good'], ['forward.start']])
  }
  p.write('specs/fleet.yaml', '')
  await repo.commit()
  await expectHealed('spec.emptied')
  p.declare(echo('a', { env: { X: { fromEnv: 'PATH' } } }))
  await repo.commit()
  await expectHealed('git.not-allowed')
  renameSync(repo.url, `${repo.url}.away`)
  await expectHealed('git.unreachable')
})

test('a watcher follows a branch through a broken commit and a rewritten history', async () => {
  const { p, repo } = await setUp()
  p.declare(echo('a'))
  const first = await repo.commit()
  const watcher = await startWatcher(p, ...repo.pull, '--ref', 'main', '--poll', '1s')
  onTestFinished(watcher.stop)
  await until(() => health(BASE))
  p.write('specs/fleet.yaml', 'apiVersion: sandkeeper/v1\nkind: [')
  await repo.commit()
  await until(() => watcher.log().some(({ code }) => code === 'git.last-good'))
  await killTunnel(BASE)
  await until(() => health(BASE))

  await repo.git('reset', '--hard', first)
  p.declare(echo('a'), echo('b'))
  const last = await repo.commit()
  await until(async () => (await p.json('status')).sandboxes.filter(({ commit }) => commit === last).length === 2)
  await watcher.stop()
  expect(await p.plan('--git', repo.url, '--ref', first, '--path', 'specs', '--allow', 'all')).toMatchObject({
    problems: [{ sandbox: 'b', code: 'spec.removed' }],
  })
  expect((await p.run('service', 'print', ...repo.pull, '--host', 'test')).stdout).toContain(
    `--host=test --git=${repo.url} --ref=HEAD --path=specs --allow=local\n`,
  )
})

test("what reaches into the host needs the operator's word, and the refusal prints it", async () => {
  const { p, repo } = await setUp()
  p.write('outside.yaml', 'not: [read')
  p.write('specs/image/Dockerfile', '')
  p.write(
    'specs/host.yaml',
    stringify(host({ runtime: 'local', snapshotDir: '/backup', defaults: { providers: ['x'] } })),
  )
  p.declare(
    echo('a', { env: { A: { fromEnv: 'HOME' } }, policy: join(p.dir, 'outside.yaml'), image: { build: 'image' } }),
    echo('b', { openshell: { driverConfig: { a: 1 } }, serverKey: { fromFile: 'inside.key' } }),
  )
  await repo.commit()
  const asked = async (...allow) => {
    const { problems } = await p.json('validate', '--git', repo.url, ...allow.flatMap((word) => ['--allow', word]))
    return [...new Set(problems.map(({ code, message }) => /add: --allow ([\w.]+)/.exec(message)?.[1] ?? code))].sort()
  }
  const words = ['driverConfig', 'env', 'files', 'image.build', 'local', 'providers', 'snapshotDir']
  expect(await asked()).toEqual(words)
  expect(await asked('env:OTHER', ...words.slice(2), 'driverConfig')).toEqual(['env'])
  expect([await asked(...words), await asked('all')]).toEqual([['spec.syntax'], ['spec.syntax']])

  p.write('specs/host.yaml', stringify(host({})))
  p.declare(echo('a', { adopt: true }))
  await repo.commit()
  expect([await asked(), await asked('adopt')]).toEqual([['adopt'], []])
  symlinkSync(join(p.dir, 'outside.yaml'), join(p.dir, 'specs/link.yaml'))
  await repo.commit()
  expect(await asked('adopt')).toEqual(['files'])
  expect(codes(await p.json('validate', '--git', 'https://me:hunter2@127.0.0.1/x'))).toEqual(['usage'])
  expect(p.transcript.join()).not.toContain('hunter2')
})

test('a sandbox moves between hosts with its data, and the old host keeps its own copy', async () => {
  const [one, two] = [testProject({ hostSpec: null }), testProject({ hostSpec: null })]
  const hosts = ['one', 'two'].map((name, index) =>
    host(
      {
        runtime: 'local',
        portRanges: { echo: { api: `${BASE + index}-${BASE + index}` } },
        defaults: { agent: 'echo' },
      },
      name,
    ),
  )
  const commit = (spec) => [one, two].forEach((p) => p.declare(...hosts, sandbox('a', spec)))
  Object.assign(one.env, { SANDKEEPER_HOST: 'one' })
  commit({ host: 'one' })
  expect(codes(await two.json('reconcile'))).toEqual(['host.unknown'])
  expect([kinds(await two.apply('--host', 'two')), (await one.apply()).sandboxes.length]).toEqual([[], 1])
  await one.run('chat', 'a', 'remember me')
  const [{ file }] = (await one.json('snapshot', 'create', 'a')).snapshots
  two.write(`state/snapshots/a/${basename(file)}`, readFileSync(file))

  commit({ host: 'two', cloneFrom: { sandbox: 'a' } })
  const left = await one.apply('--prune')
  expect([kinds(left), codes(left)]).toEqual([['spec.accept', 'agent.stop', 'sandbox.stop'], ['sandbox.moved']])
  expect(readFileSync(join((await one.status('a')).home, 'memory.jsonl'), 'utf8')).toContain('remember me')
  await two.apply('--host', 'two')
  expect(await two.sh('a', 'cat .echo/memory.jsonl')).toContain('remember me')

  one.declare(hosts[1], sandbox('a', { host: 'two' }))
  delete one.env.SANDKEEPER_HOST
  expect(await one.json('reconcile')).toMatchObject({ steps: [], problems: [{ code: 'host.gone' }] })
})
