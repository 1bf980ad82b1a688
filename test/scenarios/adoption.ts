import { readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { commandLine } from '../../agents/system/processes.ts'
import { health, killTunnel, tunnelsOn } from '../support/net.ts'
import { codes, echo, kinds } from '../support/project.ts'
import { until } from '../support/until.ts'

export function adoptionScenarios(stage) {
  const forward = (port, name) =>
    stage.run('openshell', ['-g', 'lab', 'forward', 'start', '-d', `${port}`, name], {
      stdout: 'ignore',
      stderr: 'ignore',
    })
  const BOOKKEEPING = ['spec.accept', 'sandbox.adopt', 'ports.reserve', 'spec.commit']

  async function handMade(name, port) {
    await stage.handMade(name, port)
    onTestFinished(() => stage.openshell('sandbox', 'delete', name).catch(() => {}))
    return stage.testProject()
  }

  test('a hand-made sandbox is imported, and has its killed forward restored without a restart of its agent', async () => {
    const port = stage.echoPort + 5
    const p = await handMade('mine', port)
    await forward(port, 'mine')
    const agent = await until(() => health(port))
    p.declare(echo('mine'))
    expect(await p.json('reconcile')).toMatchObject({ steps: [], problems: [{ code: 'sandbox.foreign' }] })
    rmSync(join(p.dir, 'specs/fleet.yaml'))

    expect(await p.json('import')).toMatchObject({
      problems: [],
      sandboxes: [{ name: 'mine', agent: 'echo', adopt: true, running: true, ports: { api: port } }],
    })
    expect(kinds(await p.plan())).toEqual(BOOKKEEPING)
    await p.apply()
    expect(await p.status('mine')).toMatchObject({ ready: true, adopted: true })
    expect((await p.json('import')).sandboxes).toEqual([])

    await killTunnel(port)
    expect(kinds(await p.apply())).toEqual(['forward.start'])
    expect(await health(port)).toEqual(agent)

    await p.sh('mine', 'echo remembered > .echo/note')
    const [{ file }] = (await p.json('snapshot', 'create', 'mine')).snapshots
    expect((await stage.run('tar', ['-xzOf', file, 'data/note'])).stdout).toBe('remembered')
    expect(codes(await p.json('restart', 'mine'))).toEqual(['adopt.supervised'])
    expect(codes(await p.json('snapshot', 'restore', 'mine', '--yes'))).toContain('adopt.supervised')
    expect((await p.run('destroy', 'mine', '--yes')).stdout).toContain('deleted nothing')
    expect([p.registry(), await health(port)]).toEqual([{}, agent])
  })

  test("NemoClaw's forward is recognised, and comes back in its exact form", async () => {
    const port = stage.echoPort + 6
    const p = await handMade('theirs', port)
    const registry = JSON.stringify({
      sandboxes: { theirs: { name: 'theirs', agent: 'echo', dashboardPort: port, gatewayName: 'lab' } },
    })
    p.env.HOME = p.dir
    p.write('.nemoclaw/sandboxes.json', registry)
    const words = `--gateway lab --workspace default forward service theirs --target-port ${port} --target-host 127.0.0.1 --local 127.0.0.1:${port}`
    void stage.run('openshell', words.split(' '), { reject: false, stdout: 'ignore', stderr: 'ignore' })
    const agent = await until(() => health(port))
    await p.json('import')
    expect(await p.apply()).toMatchObject({
      problems: [],
      sandboxes: [{ ready: true }],
      steps: BOOKKEEPING.map((kind) => ({ kind })),
    })

    await killTunnel(port)
    expect(kinds(await p.apply())).toEqual(['forward.start'])
    const [{ pid }] = await tunnelsOn(port)
    expect([commandLine(pid).endsWith(` ${words} `), await health(port)]).toEqual([true, agent])
    expect(readFileSync(join(p.dir, '.nemoclaw/sandboxes.json'), 'utf8')).toBe(registry)
    await killTunnel(port)
  })

  test('two gateways never share a port, and the one without an engine does all that needs none', async () => {
    await stage.addRemoteGateway('other')
    const p = stage.testProject()
    p.declare(echo('near'))
    await p.apply()
    const far = (name, spec = {}) => echo(name, { image: 'plain:1', openshell: { gateway: 'other' }, ...spec })
    p.declare(echo('near'), echo('near2'), far('far'), far('far2'))
    await Promise.all(['near2', 'far', 'far2'].map((name) => p.apply('--name', name)))
    const { sandboxes } = await p.json('status')
    expect(new Set(sandboxes.map(({ ports }) => ports.api)).size).toBe(4)
    for (const { name, ports } of sandboxes) expect(await health(ports.api)).toMatchObject({ sandbox: name })
    expect(await p.condition('far', 'EngineAvailable')).toMatchObject({ reason: 'NoEngine' })
    expect(await p.condition('near', 'EngineAvailable')).toMatchObject({ reason: 'Available' })

    await p.run('chat', 'far', 'remember me')
    p.declare(
      echo('near'),
      echo('near2'),
      far('far', { resources: { cpu: 1 } }),
      far('far2'),
      far('built', { image: undefined }),
    )
    const replaced = await p.json('reconcile', '--allow-replace')
    expect([codes(replaced), kinds(replaced, 'far')]).toEqual([
      ['image.unavailable'],
      expect.arrayContaining(['workspace.restore']),
    ])
    expect(await p.sh('far', 'cat .echo/memory.jsonl')).toContain('remember me')
  })
}

export function lostStateScenarios(stage) {
  test('with the state folder lost, import takes a sandbox back as it runs, with its specs or without', async () => {
    const p = stage.testProject()
    p.write('specs/soul.md', 'calm')
    p.declare(
      stage.hermes('kept', { env: { TZ: 'UTC' }, files: { 'SOUL.md': { from: 'soul.md' } } }),
      echo('resting', { running: false }),
    )
    await p.apply()
    const [key, launch] = [(await p.run('key', 'kept')).stdout, await p.launchRecord('kept')]
    const { tag } = p.registry().kept.sandbox.image
    const loseState = () => rmSync(p.state, { recursive: true })

    loseState()
    const refusal = { code: 'sandbox.unregistered', message: expect.stringContaining('sandkeeper import') }
    expect(await p.json('reconcile')).toMatchObject({ steps: [], problems: [refusal, refusal] })
    expect(await p.json('import', '--agent', 'echo')).toMatchObject({
      exitCode: 0,
      sandboxes: [{ adopt: false }, { adopt: false, running: false }],
    })
    // Only the registry knew whether a profile has the placement that 0.1 needs. One from 0.0 lacks it.
    expect(kinds(await p.apply(), 'kept')).toEqual(stage.line === '0.1' ? ['credential.describe'] : [])
    expect(await p.launchRecord('kept')).toEqual(launch)
    expect((await p.run('key', 'kept')).stdout).toBe(key)

    await p.run('destroy', 'resting', '--yes', '--no-snapshot')
    loseState()
    rmSync(join(p.dir, 'specs/fleet.yaml'))
    expect(await p.json('import')).toMatchObject({
      problems: [],
      sandboxes: [{ name: 'kept', agent: 'hermes', adopt: false }],
    })
    expect(readFileSync(join(p.dir, 'specs/kept.yaml'), 'utf8')).toMatch(/TZ:\s+fromFile/)
    // Podman puts localhost/ before the name of an image that it built.
    expect(readFileSync(join(p.dir, 'specs/kept.yaml'), 'utf8')).toMatch(new RegExp(`image: (localhost/)?${tag}\n`))
    expect(await p.apply()).toMatchObject({ steps: [], problems: [] })
    expect(await p.launchRecord('kept')).toEqual(launch)

    await p.sh('kept', `kill -KILL ${launch.pid}`)
    expect(kinds(await p.apply())).toEqual(['agent.start'])
    expect([(await p.run('chat', 'kept', 'hello')).stdout, (await p.run('key', 'kept')).stdout]).toEqual([
      'mock answer',
      key,
    ])
  })
}
