import { expect, onTestFailed, test } from 'vitest'
import { RESUME_HOST } from '../mocks/discord.ts'
import { VENDOR_SECRETS } from '../mocks/vendors.ts'
import { until } from '../support/until.ts'

const PATIENCE_MS = 120_000

// Both ids round to the same double.
const OWNER = '1234567890123456789'
const STRANGER = '1234567890123456800'

/** Part of a Sandbox's spec, whose YAML has the id as a number. The project needs VENDOR_SECRETS in its environment. */
export const DISCORD_SPEC = {
  channels: { discord: { botToken: { fromEnv: 'DISCORD_BOT' }, allowedUsers: [BigInt(OWNER)] } },
}

/**
 * What holds for every agent with DISCORD_SPEC whose model says "mock answer". The last test revokes the token.
 * `vendors()` gives the mock that the vendors' hosts lead to, and `heard()` all that the model was sent, as text.
 */
export function discordTests(stage, p, name, { vendors, heard }) {
  const answered = (to) =>
    until(() => vendors().discord.sent.some((each) => each.to === to && each.text.includes('mock answer')), PATIENCE_MS)
  /** The shell prints nothing of a log that the agent does not keep. */
  const whatHappened = async () =>
    `launched at ${p.registry()[name].starts}\n${await p.sh(name, 'tail -n 60 $R/run/sandkeeper-agent/api.log .hermes/logs/gateway.log 2>/dev/null; true')}`

  test('Discord answers the allowed user, and not a stranger, in private and in a server', async () => {
    const { discord } = vendors()
    await until(() => discord.logins.length > 0, PATIENCE_MS)
    discord.say(STRANGER, 'a stranger in private')
    discord.mention(STRANGER, 'a stranger in the server')
    discord.say(OWNER, 'the owner in private')
    await answered(OWNER)
    discord.mention(OWNER, 'the owner in the server')
    await answered('server')
    expect(new Set(discord.sent.map(({ to }) => to))).toEqual(new Set([OWNER, 'server']))
    expect(heard()).toContain('the owner in private')
    expect(heard()).toContain('the owner in the server')
    expect(heard()).not.toContain('a stranger in')
  })

  test('a dropped session is resumed at a regional host, with a token that the sandbox never had', async () => {
    const { discord } = vendors()
    onTestFailed(async () => console.error(await whatHappened()))
    expect(discord.connections()).toBe(1)
    expect(discord.logins).toHaveLength(1)
    discord.drop()
    await until(() => discord.logins.length > 1, PATIENCE_MS)
    expect(discord.logins).toEqual([
      { host: 'gateway.discord.gg', resumed: false },
      { host: RESUME_HOST, resumed: true },
    ])
    expect(await stage.holds(name, VENDOR_SECRETS.DISCORD_BOT)).toBe(false)
  })

  test('a revoked Discord token shows in its condition, and restarts nothing', async () => {
    expect(await p.condition(name, 'DiscordReachable')).toMatchObject({ status: 'True' })
    vendors().discord.revoke()
    const { ready, conditions } = await p.status(name)
    expect(conditions.find(({ type }) => type === 'DiscordReachable')).toMatchObject({
      status: 'False',
      reason: 'Refused',
    })
    expect(ready).toBe(true)
    expect((await p.apply()).steps).toEqual([])
    expect(p.transcript.join()).not.toContain(VENDOR_SECRETS.DISCORD_BOT)
  })
}
