import { expect, test } from 'vitest'
import { health, tunnelsOn } from '../support/net.ts'
import { codes, echo, kinds, sandbox } from '../support/project.ts'
import { until } from '../support/until.ts'

/** What the scenarios need of an agent: its spec, what it remembers, and a sandbox of it that another tool made. */
export const echoOn = (stage?) => ({
  spec: (name, spec = {}) =>
    echo(name, { credentials: { TOKEN: { fromEnv: 'MODEL_KEY', hosts: ['example.com'] } }, ...spec }),
  memory: (p, name) => p.sh(name, 'cat .echo/memory.jsonl'),
  async handMade(_p, name) {
    const port = stage.echoPort + 7
    await stage.handMade(name, port)
    const tell = (p, text) => p.sh(name, `echo '{"role":"user","content":"${text}"}' >> .echo/memory.jsonl`)
    return { spec: { agent: 'echo', ports: { api: port } }, row: { dashboardPort: port }, tell }
  },
})

/** Creates `scout`, and renames it to `writer`. */
export async function rename(p, agent) {
  p.declare(agent.spec('scout'))
  await p.apply()
  await p.run('chat', 'scout', 'remember the first name')
  const [{ id }] = (await p.json('snapshot', 'create', 'scout')).snapshots
  const before = [p.registry().scout.ports, (await p.run('key', 'scout')).stdout]

  p.declare(agent.spec('writer'))
  expect((await p.plan('--prune')).problems).toContainEqual(
    expect.objectContaining({ code: 'rename.suggested', message: expect.stringContaining('"renamedFrom: scout"') }),
  )
  p.declare(agent.spec('writer', { renamedFrom: 'scout' }))
  expect(await p.json('reconcile', '--prune')).toMatchObject({
    steps: [{ blocked: true, changes: [{ what: 'name', before: 'scout', after: 'writer' }] }],
    problems: [{ code: 'sandbox.needs-replace' }],
  })
  expect(await p.apply('--name', 'writer', '--allow-replace')).toMatchObject({
    sandboxes: [{ name: 'writer', ready: true }],
  })

  expect(await agent.memory(p, 'writer')).toContain('remember the first name')
  expect([p.registry().writer.ports, (await p.run('key', 'writer')).stdout]).toEqual(before)
  expect(Object.keys(p.registry())).toEqual(['writer'])
  expect((await p.json('snapshot', 'list')).snapshots).toMatchObject([{ sandbox: 'writer', id }])
  expect(await p.apply('--prune')).toMatchObject({ steps: [], problems: [] })
}

export function moveScenarios(stage, agent) {
  const listed = async (gateway, what) =>
    (await stage.run('openshell', ['-g', gateway, what, 'list', '-o', 'json'])).stdout

  test('a rename and a change of gateway keep the conversation, the port and the key', async () => {
    await stage.startGateway?.('other')
    const p = stage.testProject()
    await rename(p, agent)
    expect((await listed('lab', 'sandbox')) + (await listed('lab', 'provider'))).not.toContain('scout')

    const before = [p.registry().writer.ports, (await p.run('key', 'writer')).stdout]
    p.declare(agent.spec('writer', { renamedFrom: 'scout', openshell: { gateway: 'other' } }))
    expect((await p.apply('--allow-replace')).problems).toEqual([])
    expect((await p.run('chat', 'writer', 'and the second gateway')).exitCode).toBe(0)
    expect(await agent.memory(p, 'writer')).toMatch(/(?=.*remember the first name)(?=.*and the second gateway)/s)
    expect([p.registry().writer.ports, (await p.run('key', 'writer')).stdout]).toEqual(before)
    expect(await listed('other', 'provider')).toContain('sk-writer-')
    expect((await listed('lab', 'sandbox')) + (await listed('lab', 'provider'))).not.toContain('writer')
  })

  test("NemoClaw's sandbox is taken over with its data and its port, and the original stays stopped", async () => {
    const p = stage.testProject()
    const { spec, row, tell } = await agent.handMade(p, 'theirs')
    const port = spec.ports.api
    const theirs = { name: 'theirs', agent: spec.agent, gatewayName: 'lab', ...row }
    p.env.HOME = p.dir
    p.write('.nemoclaw/sandboxes.json', JSON.stringify({ sandboxes: { theirs } }))
    p.declare(sandbox('theirs', { ...spec, adopt: true }))
    await p.apply()
    await until(() => health(port), 120_000)
    expect(await tunnelsOn(port)).toMatchObject([{ service: expect.anything() }])
    await tell(p, 'remember your first owner')

    p.declare(agent.spec('ours', { renamedFrom: 'theirs' }))
    const takenOver = await p.apply('--allow-replace')
    expect([codes(takenOver), kinds(takenOver).includes('sandbox.delete')]).toEqual([['adopt.original'], false])
    expect(await agent.memory(p, 'ours')).toContain('remember your first owner')
    expect((await p.run('chat', 'ours', 'hello')).exitCode).toBe(0)
    expect(takenOver.sandboxes).toMatchObject([{ name: 'ours', ready: true, ports: { api: port } }])
    const all = JSON.parse(await listed('lab', 'sandbox'))
    expect(all.sandboxes ?? all).toContainEqual(expect.objectContaining({ name: 'theirs', phase: 'Stopped' }))
    expect(await p.apply('--prune')).toMatchObject({ steps: [], problems: [] })
  })
}
