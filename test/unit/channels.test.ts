import { describe, expect, test } from 'vitest'
import { profileOf } from '../../controller/runtimes/openshell/profile.ts'
import { loadSpecs } from '../../controller/sources/specs/load.ts'
import { allChecks } from '../../reconcilers/compare/checks.ts'
import { buildDesired } from '../../reconcilers/spec/build-desired.ts'
import { folderWith } from '../support/folder.ts'

const ID = '1234567890123456789'
const OTHER = '18446744073709551615'
const TOKEN = 'botToken: { fromEnv: T }'
const discord = (access = `allowedUsers: [${ID}]`) => `channels: { discord: { ${TOKEN}, ${access} } }`

/** `fields` start on line 5. */
async function load(agent, ...fields) {
  const head = 'apiVersion: sandkeeper/v1\nkind: Sandbox\nmetadata: { name: a }\nspec:'
  const text = [head, ...fields, `agent: ${agent}`].join('\n  ')
  const { sandboxes, problems } = await loadSpecs([folderWith({ 'a.yaml': text })])
  return {
    desired: sandboxes[0] && buildDesired(sandboxes[0], { place: {}, secret: () => ({}) }),
    said: problems.map(({ at, severity, message }) => `${at.line}:${at.column} ${severity}: ${message}`),
  }
}
const configOf = ({ config }) => Object.fromEntries(config.map(({ path, value }) => [path.join('.'), value]))

describe("Discord's allowlist", () => {
  test.each([
    [`[${ID}, ${OTHER}]`, [ID, OTHER]],
    [`["${ID}", ${ID}]`, [ID]],
    [ID, [ID]],
    [`" ${ID}, ${OTHER},"`, [ID, OTHER]],
  ])('written as %s reaches both agents with every digit', async (written, ids) => {
    const field = discord(`allowedUsers: ${written}`)
    expect((await load('hermes', field)).desired.env.DISCORD_ALLOWED_USERS).toBe(ids.join())
    expect(configOf((await load('openclaw', field)).desired)).toMatchObject({
      'channels.discord.dmPolicy': 'allowlist',
      'channels.discord.allowFrom': ids,
      'channels.discord.groupPolicy': 'allowlist',
      'channels.discord.guilds': { '*': { users: ids } },
      'channels.discord.joinIntro': false,
    })
  })

  test.each([
    [`allowedUsers: [${ID}, alice]`, /^5:88 error: .*only user ids/],
    ['allowedUsers: [1.2345678901234568e18]', /only user ids/],
    [`allowedUsers: "${ID} ${OTHER}"`, /only user ids/],
    ['allowedUsers: ["accessGroup:all"]', /only user ids/],
    ['allowedUsers: ["*"]', /would admit everyone/],
    ['allowedUsers: []', /allows nobody/],
    [`allowedUsers: [${ID}], allowAll: true`, /has both/],
  ])('with %s is refused', async (access, message) => {
    expect((await load('hermes', discord(access))).said).toEqual([expect.stringMatching(message)])
  })

  test('leaves Hermes no variable that its config.yaml or .env could fill, also beside another channel', async () => {
    const both = `channels: { telegram: { ${TOKEN}, allowAll: true }, discord: { ${TOKEN}, allowedUsers: [${ID}] } }`
    const { env, unset, accessVariables } = (await load('hermes', both)).desired
    const closed = {
      DISCORD_ALLOW_ALL_USERS: 'false',
      DISCORD_ALLOWED_ROLES: '',
      DISCORD_ALLOW_BOTS: 'none',
      GATEWAY_ALLOW_ALL_USERS: 'false',
      GATEWAY_ALLOWED_USERS: '',
    }
    expect(env).toMatchObject(closed)
    expect(unset).toEqual(['TELEGRAM_ALLOWED_USERS'])
    expect(accessVariables).toEqual(expect.arrayContaining(Object.keys(closed)))
  })

  test.each([
    ['hermes', 'env: { DISCORD_ALLOWED_ROLES: "1" }'],
    ['hermes', 'env: { DISCORD_ALLOW_BOTS: all }'],
    ['openclaw', 'agentConfig: { channels: { discord: { guilds: { 1: { requireMention: false } } } } }'],
    ['openclaw', 'agentConfig: { channels: { discord: { accounts: { default: { dmPolicy: open } } } } }'],
  ])('of %s cannot be widened by %s', async (agent, field) => {
    expect((await load(agent, discord(), field)).said).toEqual([expect.stringMatching(/^6:.* error: .*already set/)])
  })

  test('is open only with allowAll, which a role or a server may then narrow', async () => {
    const hermes = await load('hermes', discord('allowAll: true'), 'env: { DISCORD_ALLOWED_ROLES: "1" }')
    expect(hermes.desired.env).toEqual({ DISCORD_ALLOW_ALL_USERS: 'true', DISCORD_ALLOWED_ROLES: '1' })
    const config = configOf((await load('openclaw', discord('allowAll: true'))).desired)
    expect(config).toMatchObject({ 'channels.discord.allowFrom': ['*'], 'channels.discord.groupPolicy': 'open' })
    expect(config).not.toHaveProperty(['channels.discord.guilds'])
  })
})

const TELEGRAM = `channels: { telegram: { ${TOKEN}, allowedUsers: [7] } }`

test.each([
  ['hermes', TELEGRAM, 'env: { TELEGRAM_GROUP_ALLOWED_CHATS: "-100" }', 'env.TELEGRAM_GROUP_ALLOWED_CHATS'],
  ['hermes', TELEGRAM, 'agentConfig: { GATEWAY_ALLOW_ALL_USERS: true }', 'agentConfig.GATEWAY_ALLOW_ALL_USERS'],
  ['hermes', TELEGRAM, 'agentConfig: { telegram: { allow_bots: none } }', undefined],
  ['openclaw', TELEGRAM, 'agentConfig: { channels: { telegram: { groupPolicy: open } } }', 'groupPolicy'],
  ['openclaw', discord(), 'agentConfig: { commands: { allowFrom: { "*": ["*"] } } }', 'commands.allowFrom.*'],
  ['openclaw', discord(), `agentConfig: { commands: { ownerAllowFrom: ["discord:${ID}"] } }`, undefined],
])('on %s with %s, %s is warned of as %s', async (agent, channels, field, named) => {
  const { desired, said } = await load(agent, channels, field)
  expect(said).toEqual(named ? [expect.stringContaining(`${named} can admit senders`)] : [])
  expect(desired).toBeDefined()
})

test("Discord's rule and profile agree, and only its gateways have their messages rewritten", async () => {
  const { policy, credentials } = (await load('hermes', discord(), 'network: { allow: [gateway.discord.gg] }')).desired
  const { endpoints, credentials: declared } = profileOf(credentials[0], true)
  const termsOf = (each) => `${each.host} ${each.protocol} ${each.websocket_credential_rewrite}`
  const bound = ['*.discord.gg websocket true', 'discord.com rest undefined', 'gateway.discord.gg websocket true']
  expect(endpoints.map(termsOf)).toEqual(bound)
  expect(declared[0]).not.toHaveProperty('auth_style')
  const ruled = Object.values(policy.network_policies).flatMap((rule) => rule.endpoints.filter((each) => each.protocol))
  expect(new Set(ruled.map(termsOf))).toEqual(new Set(bound))
})

test.each(['hermes', 'openclaw'])("Telegram's check on %s asks the spec's server", async (agent) => {
  const own = TELEGRAM.replace(TOKEN, `${TOKEN}, apiUrl: "http://bots.test:81/api/"`)
  const urlOf = async (field) => allChecks((await load(agent, field)).desired).map(({ apiUrl }) => apiUrl)
  expect([await urlOf(TELEGRAM), await urlOf(own)]).toEqual([['https://api.telegram.org'], ['http://bots.test:81/api']])
})

test('a token that a spec passes as a plain credential is no channel, and has no check', async () => {
  const field = 'credentials: { DISCORD_BOT_TOKEN: { fromEnv: T, hosts: [discord.com] } }'
  expect(allChecks((await load('hermes', field)).desired)).toEqual([])
})
