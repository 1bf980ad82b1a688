import { expect, onTestFinished, test } from 'vitest'
import { stringify } from 'yaml'
import { folderWith } from '../support/folder.ts'
import { serve } from '../support/net.ts'
import { agent, codes, host, kinds, sandbox } from '../support/project.ts'
import { until } from '../support/until.ts'
import { useLiveStage } from './stage.ts'

const stage = useLiveStage()

/** SIGUSR1 makes it ask for a restart, and SIGUSR2 makes it eat memory. */
const SOURCE = `
  const held = []
  http.createServer((_, response) => response.end()).listen(process.argv[1], '127.0.0.1')
  process.on('SIGUSR1', () => process.exit(75))
  process.on('SIGUSR2', () => setInterval(() => held.push(Buffer.alloc(16 << 20, 1)), 20))`

const api = { command: ['node', '-e', SOURCE, '{{port}}'], range: '18600-18609', health: '/', restartStatuses: [75] }
const moody = agent('moody', { home: '/sandbox/.moody', processes: { api }, writablePaths: ['*'] })

async function image(tag, more = '') {
  await stage.engine(['build', '-t', 'faults:base', 'dist/agents/echo'])
  await stage.engine(['build', '-t', tag, folderWith({ Dockerfile: `FROM faults:base\n${more}` })])
  return tag
}

async function endAgent(p, signal) {
  const { pid } = await p.launchRecord('a')
  await p.sh('a', `kill -${signal} ${pid}`)
  await until(async () => (await stage.asRoot('a', `test -e /proc/${pid}`, { reject: false })).failed)
}

test("a restart on purpose, a plain kill and a kill for memory are told apart, and root's files are given back", async () => {
  const p = stage.testProject()
  const hook = await serve(() => [200, {}])
  onTestFinished(hook.close)
  p.env.HOOK = `http://127.0.0.1:${hook.port}`
  p.write(
    'specs/host.yaml',
    stringify(host({ openshell: { gateway: 'lab' }, alerts: { webhook: { fromEnv: 'HOOK' } } })),
  )
  p.declare(moody, sandbox('a', { agent: 'moody', image: await image('faults:1'), resources: { memory: '256Mi' } }))
  await p.apply()

  const { pid, uid } = await p.launchRecord('a')
  // On 0.1 root has no capabilities, so it can neither write there nor repair owners.
  if (stage.root) {
    await stage.asRoot('a', 'umask 077; mkdir /sandbox/.moody/new && touch /sandbox/.moody/new/file')
    expect(kinds(await p.apply())).toEqual(['layout.repair'])
    expect([await p.sh('a', 'stat -c %u .moody/new/file'), (await p.launchRecord('a')).pid]).toEqual([`${uid}`, pid])
  }

  const cause = 'was killed for lack of memory (resources.memory is 256Mi)'
  for (const [signal, reason] of [
    ['USR1', 'the agent exited to be restarted'],
    ['KILL', 'the agent is not running'],
    ['USR2', `the agent ${cause}`],
  ]) {
    await endAgent(p, signal)
    expect((await p.apply()).steps).toMatchObject([{ kind: 'agent.start', reason }])
  }
  expect(await p.status('a')).toMatchObject({ ready: true, restarts: 2 })
  expect(await p.condition('a', 'MemorySufficient')).toMatchObject({ status: 'False', message: `the agent ${cause}` })
  expect(hook.requests.map(({ body }) => body)).toEqual([expect.stringContaining(cause)])
})

test('with no root, an agent runs as a user who owns none of the folders, and a closed folder is named', async () => {
  const p = stage.testProject()
  p.env.SANDKEEPER_ENGINE = 'none'
  const owned = (mode) =>
    `USER root\nRUN install -d -o 4242 -m ${mode} /run/sandkeeper /run/sandkeeper-agent\nUSER sandbox`
  p.declare(moody, sandbox('a', { agent: 'moody', image: await image('faults:open', owned('0777')) }))
  await p.apply()
  expect(await p.sh('a', 'stat -c "%u %a" /run/sandkeeper /run/sandkeeper-agent')).toBe('4242 777\n4242 777')
  expect(await p.plan()).toMatchObject({ steps: [], problems: [] })

  p.declare(moody, sandbox('b', { agent: 'moody', image: await image('faults:closed', owned('0755')) }))
  const refused = await p.json('reconcile')
  expect(codes(refused)).toContain('image.folder')
  expect(kinds(refused)).not.toContain('agent.start')
})
