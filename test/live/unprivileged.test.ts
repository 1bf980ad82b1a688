// OpenShell 0.1 gives a container no capabilities, and may choose its uid. The engine alone can do the same.
import { resolve } from 'node:path'
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { builtInAgents } from '../../agents/catalog/index.ts'
import { DEFAULT_MARKER, RUN_FOLDER } from '../../agents/shared/layout.ts'
import { run } from '../../controller/util/run.ts'
import { callGuest, encodeCall } from '../../controller/runtimes/guest.ts'
import { bareLayout } from '../support/helper.ts'
import { must } from '../support/must.ts'
import { ENGINE } from './lab.ts'
import { useLiveStage } from './stage.ts'

const stage = useLiveStage()
const PORT = 18600
const NO_PRIVILEGES = '--cap-drop ALL --security-opt no-new-privileges'
/** The driver assigns the workspace to the uid that it chooses. */
const WORKSPACE_MOUNT = '--mount type=tmpfs,destination=/sandbox,tmpfs-mode=1777'
const SETTINGS = { openclaw: { gateway: { mode: 'local' } } }

describe.each([...builtInAgents])('the image of %s', (agent, { manifest }) => {
  const image = `unprivileged-${agent}:1`
  const {
    home,
    config,
    env,
    processes: { api },
  } = manifest
  const marker = { path: manifest.marker ?? DEFAULT_MARKER, range: [PORT, PORT], port: PORT }
  const credentials = { variables: [], salt: '' }
  const probe = { name: 'api', health: api.health }
  const heal = { failures: 3, intervalMs: 1000, startupMs: 120_000 }
  const environment = {
    home,
    name: 'a',
    serverKey: 'the-key-of-the-server-5f1c09e7a2b4',
    templates: { ...env, ...api.env },
    literal: {},
    unset: [],
    aliases: {},
  }
  const launch = {
    name: 'api',
    command: api.command,
    environment,
    marker,
    port: PORT,
    digest: 'one',
    credentials,
    providers: '',
  }

  beforeAll(async () => void (await stage.engine(['build', '--tag', image, resolve('dist/agents', agent)])))

  test('has a command, a numeric user, no volume, and a workspace that only its owner can write', async () => {
    const { stdout } = await stage.engine(['image', 'inspect', '--format', '{{json .Config}}', image])
    expect(JSON.parse(stdout)).toMatchObject({ Cmd: ['/bin/bash'], User: '1001:1001', WorkingDir: '/sandbox' })
    expect(JSON.parse(stdout).Volumes ?? {}).toEqual({})
    const stat = await stage.engine(['run', '--rm', '--network', 'none', image, 'stat', '-c', '%a %u', '/sandbox'])
    expect(stat.stdout).toBe('755 1001')
  })

  test.each([
    NO_PRIVILEGES,
    ...['1000', '4242:4242'].map((user) => `${NO_PRIVILEGES} --user ${user} ${WORKSPACE_MOUNT}`),
  ])('runs its agent with %s', async (flags) => {
    const { stdout: container } = await stage.engine([
      'run',
      '--detach',
      '--network',
      'none',
      ...flags.split(' '),
      image,
      'tail',
      '-f',
      '/dev/null',
    ])
    onTestFinished(() => stage.engine(['kill', container]))
    const sh = async (script) => (await stage.engine(['exec', container, 'sh', '-c', script])).stdout
    // OpenShell's exec sets HOME, also for a uid that the image does not know.
    const node = (input) =>
      run(ENGINE, ['exec', '--interactive', '--env', 'HOME=/sandbox', container, 'node', '-'], {
        env: stage.env,
        input,
        timeoutMs: 180_000,
      })
    const guest = (operation, request) => must(callGuest(operation, encodeCall(operation, request), node))
    const inspect = () =>
      guest('inspect', {
        home,
        marker,
        processes: [{ ...probe, program: api.command[0] }],
        heal,
        files: [],
        credentials,
        layout: bareLayout(home),
      })
    const uid = Number(/--user (\d+)/.exec(flags)?.[1] ?? (await sh('id -u sandbox')))
    expect(await sh('grep -E "^(CapBnd|NoNewPrivs)" /proc/self/status')).toMatch(/^CapBnd:\s0+\nNoNewPrivs:\s1$/)

    await guest('marker.publish', marker)
    await guest('file.swap', { home, file: config.file, content: JSON.stringify(SETTINGS[agent] ?? {}) })
    // Only the lock keeps all but one of these from starting a process.
    await Promise.all([1, 2, 3].map(() => guest('launch', launch)))
    expect(await guest('await', { ...probe, startupMs: heal.startupMs })).toEqual({ outcome: 'ok' })
    const inside = await inspect()
    expect(inside).toMatchObject({
      uid,
      marker: { is: 'valid', port: PORT, owner: 'user' },
      processes: { api: { uid, digest: 'one', health: 'ok' } },
    })
    expect(inside.unusable ?? []).toEqual([])
    expect(JSON.parse(await sh(`cat ${RUN_FOLDER}/api.launch`))).toMatchObject({ pid: inside.processes.api.pid, uid })
    expect((await guest('log', { name: 'api', lines: 50 })).text).not.toBe('')

    await guest('stop', {})
    expect((await inspect()).processes).toEqual({})
  })
})
