// The digests by which the first release knows these specs. If one moves, an upgrade restarts agents, renames providers,
// retries Stalled specs or makes saved plans stale. Never update them.
import { expect, test } from 'vitest'
import { settledHost } from './host.ts'

const key = { fromEnv: 'KEY_A' }
const COMMON = {
  inference: { baseUrl: 'https://m.test/v1', model: 'm', apiKey: key },
  credentials: { GITHUB: { ...key, hosts: ['github.test'] } },
  network: { allow: ['pypi.test', { host: 'github.test', access: 'read-only' }] },
  env: { TZ: 'UTC', HIDDEN: key },
  agentConfig: { a: { b: 1 } },
  files: { 'SOUL.md': 'calm' },
}
const MORE = {
  mcpServers: { crm: { url: 'https://crm.test/mcp', headers: { 'X-Key': key } } },
  channels: { telegram: { botToken: { fromEnv: 'KEY_B' }, allowedUsers: ['1'] } },
}
const SLACK = { channels: { slack: { botToken: key, appToken: { fromEnv: 'KEY_B' }, allowedUsers: ['U1'] } } }
/** The first release's default. */
const HERMES = { image: { version: '0.19.0' } }
const SPECS = {
  echo: { agent: 'echo', ...COMMON },
  hermes: { ...HERMES, ...COMMON, ...MORE, ports: { dashboard: 'auto' } },
  openclaw: { agent: 'openclaw', ...COMMON, ...MORE },
  'hermes with Slack': { ...HERMES, ...SLACK },
  'openclaw with Slack': { agent: 'openclaw', ...SLACK },
}
const RELEASED = {
  echo: 'd39c575434798b25948bde8143f2acd8 echo e68a4f4195e0f0cb01bcbd8d3e64a126-32a87901f20b6cca sk-a-a6676793c0 sk-a-bb55716942',
  hermes:
    'a3bb3c7a462dfe99e32b29201087bc93 hermes 0.19.0 923176bde66c6591e82c91c0d4b5842d-32a87901f20b6cca 1294d3b61059e3ea1c4c5b799808535c-32a87901f20b6cca sk-a-a6676793c0 sk-a-93821745c6 sk-a-bb55716942 sk-a-fe45504c28',
  openclaw:
    'b86c1c4edac5a3f620d58e9ad3cb5b1b openclaw 2026.9.6 604af1ac8cadf7776f7ea1848bfeb654-32a87901f20b6cca sk-a-a6676793c0 sk-a-93821745c6 sk-a-bb55716942 sk-a-fe45504c28',
  'hermes with Slack':
    'hermes 0.19.0 657d3eb1c80c19494964ece1d0880425-32a87901f20b6cca sk-a-b13500cbc0 sk-a-f6e1fbbe60',
  'openclaw with Slack':
    'openclaw 2026.9.6 2f4ee6ba52eacb6fe0d267215ddbda49-32a87901f20b6cca sk-a-b13500cbc0 sk-a-f6e1fbbe60',
}

test.each(Object.entries(SPECS))('%s', async (name, spec) => {
  const { model } = await settledHost({ a: { ...spec, serverKey: { fromEnv: 'SERVER_KEY' } } })
  const { target, credentials, sandbox } = model.registry().a
  const launches = Object.values(model.sandboxes.get('a').inside.processes).map(({ digest }) => digest)
  // Slack's network rules have been corrected since, which takes a new revision and no restart.
  const revision = name.endsWith('Slack') ? [] : [target]
  expect([...revision, sandbox.shape.image, ...launches, ...Object.keys(credentials)].join(' ')).toBe(RELEASED[name])
})
