// Faults of the host and of the gateway, under a running fleet.
import { once } from 'node:events'
import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:net'
import { userInfo } from 'node:os'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { health, killTunnel, serve, tunnelsOn } from '../support/net.ts'
import { codes, echo, kinds } from '../support/project.ts'
import { until } from '../support/until.ts'
import { ENGINE } from './lab.ts'
import { useLiveStage } from './stage.ts'
import { SERVER_HOST } from './vendors.ts'

const stage = useLiveStage()
const KEY = 'the-value-of-the-key'

async function running(spec = {}) {
  const p = stage.testProject()
  p.env.KEY = KEY
  p.declare(echo('a', spec))
  await p.apply()
  return { p, port: p.registry().a.ports.api }
}

/** A sandbox with a credential, and a call that gives what its server then received. */
async function withCredential() {
  const server = await serve(({ headers }) => [200, headers.authorization], stage.listen)
  onTestFinished(server.close)
  const made = await running({ credentials: { TOKEN: { fromEnv: 'KEY', hosts: [new URL(stage.url(server)).host] } } })
  const source = `
    const { hostname, port } = new URL(process.env.http_proxy ?? "${stage.url(server)}")
    const headers = { host: "${new URL(stage.url(server)).host}", authorization: "Bearer " + process.env.TOKEN }
    http.get({ hostname, port, headers, path: "${stage.line === '0.0' ? stage.url(server) : ''}/" }, (answer) => answer.pipe(process.stdout))`
  return { ...made, received: () => made.p.sh('a', `node -e '${source}'`) }
}

/** The lab's ssh processes and their proxy commands. */
async function tunnelProcesses() {
  const ours = ['--ns', `${process.pid}`, '--nslist', 'net']
  const { stdout } = await stage.run('pgrep', [...ours, '-f', 'ssh-proxy'], { reject: false })
  return stdout.split('\n').filter(Boolean).map(Number)
}

test('a killed forward comes back on its port, with no tunnel left over', async () => {
  const { p, port } = await running()
  const [agent, before] = [await health(port), await tunnelProcesses()]
  await killTunnel(port)
  expect(kinds(await p.apply())).toEqual(['forward.start'])
  expect([p.registry().a.ports.api, await health(port)]).toEqual([port, agent])

  const [tunnel, ...others] = await tunnelsOn(port)
  const after = await tunnelProcesses()
  expect([others, after.length, after.filter((pid) => before.includes(pid))]).toEqual([[], before.length, []])
  expect(after).toContain(tunnel.pid)
  expect(await p.plan()).toMatchObject({ steps: [], problems: [] })
})

test("with ControlMaster in the user's ssh configuration, each port leads to its own sandbox", async () => {
  // ssh takes the home from the password database. Only the lab's mount namespace sees this folder there.
  const [ours, theirs] = [join(stage.env.HOME, 'ssh'), join(userInfo().homedir, '.ssh')]
  for (const folder of [ours, theirs]) mkdirSync(folder, { recursive: true, mode: 0o700 })
  writeFileSync(join(ours, 'config'), `Host *\n  ControlMaster auto\n  ControlPath ${ours}/%r@%h:%p\n`)
  await stage.run('mount', ['--bind', ours, theirs])
  onTestFinished(() => stage.run('umount', [theirs]))
  expect((await stage.run('ssh', ['-G', 'sandbox'])).stdout).toContain('controlmaster auto')

  const { p } = await running()
  p.declare(echo('a'), echo('b'))
  await p.apply()
  for (const name of ['a', 'b']) expect(await health(p.registry()[name].ports.api)).toMatchObject({ sandbox: name })
  expect(readdirSync(ours)).toEqual(['config'])
  expect(await p.plan()).toMatchObject({ steps: [], problems: [] })
})

test('an endpoint with protocol: tcp is reached by name, without the proxy', async () => {
  const server = createServer((socket) => socket.end('greetings')).listen(0, stage.listen.address)
  await once(server, 'listening')
  onTestFinished(() => void server.close())
  const { port } = server.address()
  // Otherwise 0.1 waits for the client's first bytes, to detect TLS, and this server sends first.
  const endpoints = [{ host: SERVER_HOST, port, protocol: 'tcp', ...(stage.line === '0.1' && { tls: 'skip' }) }]
  const { p } = await running({
    policy: { network_policies: { server: { endpoints, binaries: [{ path: '/usr/local/bin/node' }] } } },
  })
  expect(await p.sh('a', `node -e 'net.connect(${port}, "${SERVER_HOST}").pipe(process.stdout)'`)).toBe('greetings')
  expect(await p.plan()).toMatchObject({ steps: [], problems: [] })
})

test('a gateway-wide policy is named and not fought, and the agent is still healed', async () => {
  const { p, port } = await running({ network: { allow: ['a.example.com'] } })
  const { policy } = JSON.parse((await stage.openshell('policy', 'get', 'a', '--base', '-o', 'json')).stdout)
  p.write('global.yaml', JSON.stringify({ ...policy, network_policies: {} }))
  await stage.openshell('policy', 'set', '--global', '--policy', join(p.dir, 'global.yaml'), '--yes')
  try {
    await p.sh('a', `kill -KILL ${(await health(port)).pid}`)
    const result = await p.json('reconcile')
    expect([codes(result), kinds(result)]).toEqual([['policy.global'], ['agent.start']])
    expect(await health(port)).toMatchObject({ sandbox: 'a' })
  } finally {
    await stage.openshell('policy', 'delete', '--global', '--yes')
  }
  expect(await p.plan()).toMatchObject({ steps: [], problems: [] })
})

test("after a change of the gateway's credential key, the credential is stored again", async () => {
  const { p, port, received } = await withCredential()
  expect(await received()).toBe(`"Bearer ${KEY}"`)
  await stage.end('lab')
  rmSync(join(stage.env.XDG_STATE_HOME, 'openshell/gateway/credentials/key-encryption-key.bin'))
  await stage.startGateway('lab')
  await until(async () => (await stage.openshell('sandbox', 'list')).stdout.includes('Ready'))

  delete p.env.KEY
  expect(codes(await p.plan())).toContain('credential.lost')
  expect(await p.status('a')).toMatchObject({ ready: false })
  p.env.KEY = KEY
  expect(kinds(await p.apply())).toEqual(['credential.put', 'credentials.await', 'agent.start', 'forward.start'])
  expect([await received(), await health(port)]).toMatchObject([`"Bearer ${KEY}"`, { sandbox: 'a' }])
  expect(await p.plan()).toMatchObject({ steps: [], problems: [] })
})

test('with its gateway set up anew, a sandbox waits for consent and then moves with its data', async () => {
  const { p, port, received } = await withCredential()
  await p.sh('a', 'echo kept > .echo/note && ln .echo/note note')
  const [old, { id }] = [
    await stage.containerOf('a'),
    JSON.parse((await stage.openshell('sandbox', 'get', 'a', '-o', 'json')).stdout),
  ]
  await stage.resetGateway('lab')

  expect(await p.json('reconcile')).toMatchObject({ problems: [{ code: 'sandbox.disagreement' }] })
  expect(await stage.containerOf('a')).toBe(old)
  await p.apply('--allow-replace')
  expect([await p.sh('a', 'cat note .echo/note'), await received()]).toEqual(['kept\nkept', `"Bearer ${KEY}"`])
  expect(await health(port)).toMatchObject({ sandbox: 'a' })
  expect(await stage.containerOf('a')).not.toContain(old)
  for (const kind of ENGINE === 'podman' ? ['volume', 'secret'] : [])
    expect((await stage.engine([kind, 'ls'])).stdout).not.toContain(id)
  expect(await p.plan()).toMatchObject({ steps: [], problems: [] })
})
