import { hostname, userInfo } from 'node:os'
import { expect, test } from 'vitest'
import { renderStatus } from '../../controller/cli/output/status.ts'
import { remoteDashboard } from '../../controller/operations/dashboard.ts'
import { BASE, sandbox, testProject } from '../support/project.ts'

const declaring = (ports, agent = 'hermes') => {
  const p = testProject()
  p.declare(sandbox('a', { agent, ports }))
  return p
}

test.each([{ bind: '0.0.0.0' }, { bind: '192.168.1.7', port: BASE + 41 }])(
  "the plan warns of Hermes's dashboard at %j, and names the safe way",
  async (dashboard) => {
    const { problems, exitCode } = await declaring({ dashboard }).plan()
    expect(exitCode).toBe(0)
    expect(problems.filter(({ code }) => code === 'spec.no-login')).toMatchObject([
      {
        severity: 'warning',
        message: expect.stringMatching(
          `^specs/fleet.yaml:.* no login, .* at ${dashboard.bind} .* Remove bind\\..* ssh `,
        ),
      },
    ])
  },
)

test.each([
  [{ dashboard: 'auto' }, 'hermes'],
  [{ dashboard: { bind: '127.0.0.2' }, api: { bind: '0.0.0.0' } }, 'hermes'],
  [{ api: { bind: '0.0.0.0' } }, 'openclaw'],
])('loopback, and a port that takes the server key, cause no warning: %j', async (ports, agent) => {
  expect((await declaring(ports, agent).json('validate')).problems).toEqual([])
})

const api = 'http://127.0.0.1:8642'

test.each([
  ['hermes', { api, dashboard: 'http://127.0.0.1:18790' }, '127.0.0.1:18790:127.0.0.1:18790'],
  ['hermes', { api, dashboard: 'http://127.0.0.2:18790' }, '127.0.0.1:18790:127.0.0.2:18790'],
  ['openclaw', { api }, '127.0.0.1:8642:127.0.0.1:8642'],
  ['hermes', { api }, undefined],
])('the status of %s at %j gives the tunnel %s to its dashboard', (agent, urls, tunnel) => {
  const status = { name: 'a', urls, conditions: [], remoteDashboard: remoteDashboard({ agent, shape: {} }, urls) }
  const commandIn = (detailed) => /ssh .*/.exec(renderStatus([status], detailed))?.[0]
  const login = `${userInfo().username}@${hostname()}`
  expect(commandIn(true)).toBe(tunnel && `ssh -N -o ExitOnForwardFailure=yes -L ${tunnel} ${login}`)
  expect(commandIn(false)).toBeUndefined()
})
