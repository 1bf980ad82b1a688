import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { FOUND, keyFor } from '../mocks/services.ts'
import { mockVendors, VENDOR_SECRETS } from '../mocks/vendors.ts'
import { sandbox } from '../support/project.ts'
import { useProject } from '../support/stage.ts'
import { DISCORD_SPEC, discordTests } from './discord.ts'

const ANTHROPIC = 'api.anthropic.com'

/** Hermes sends Tavily's key in the body, and OpenClaw's image has Brave's plugin. */
const SEARCH = {
  hermes: { provider: 'tavily', host: 'api.tavily.com' },
  openclaw: { provider: 'brave', host: 'api.search.brave.com' },
}

/** Gives the project the key that the mock of that host takes, and refers to it. */
export function keyOf(p, host) {
  const fromEnv = host.toUpperCase().replaceAll('.', '_')
  p.env[fromEnv] = keyFor(host)
  return { fromEnv }
}

/** Leads the vendors' hosts to their mocks for the enclosing suite. Gives a function that gives the mocks. */
export function useVendors(stage) {
  let vendors
  beforeAll(async () => {
    vendors = await mockVendors(stage.listen)
    await stage.routeVendors(undefined, vendors.port)
  })
  afterAll(() => vendors?.close())
  return () => vendors
}

/** Part of a Sandbox's spec: two of Anthropic's models, and a search provider. */
export const servicesSpec = (p, agent) => ({
  inference: {
    provider: 'anthropic',
    model: 'first',
    apiKey: keyOf(p, ANTHROPIC),
    contextLength: 200_000,
    fallback: [{ model: 'second' }],
  },
  webSearch: { provider: SEARCH[agent].provider, apiKey: keyOf(p, SEARCH[agent].host) },
})

/** What holds for a sandbox with `servicesSpec`, which is named after its agent. */
export function servicesTests(stage, p, agent, vendors) {
  const chat = async (text) => {
    const { stdout, stderr } = await p.run('chat', agent, text)
    return stdout + stderr
  }
  const asked = (text) => vendors().services.chats.filter(({ turns }) => JSON.stringify(turns).includes(text))

  test("it answers through Anthropic's API, with the key in Anthropic's header", async () => {
    expect(await chat('the first question')).toBe('mock answer')
    expect(asked('the first question')[0]).toMatchObject({ host: ANTHROPIC, model: 'first', isAnswered: true })
  })

  test('a search reaches the provider with the real key', async () => {
    expect(await chat('search the web')).toBe(FOUND)
    expect(vendors().services.searches).toEqual([
      { host: SEARCH[agent].host, asked: expect.stringContaining('quokka') },
    ])
  })

  test('once the first model is gone, the second answers, and the condition names the first', async () => {
    const { models } = vendors().services
    models.delete('first')
    expect(await chat('the next question')).toContain('mock answer')
    const tried = asked('the next question')
    expect(tried[0]).toMatchObject({ model: 'first', isAnswered: false })
    expect(tried.find(({ isAnswered }) => isAnswered)).toMatchObject({ model: 'second' })
    const { conditions } = await p.status(agent)
    models.add('first')
    expect(conditions.filter(({ type }) => /^(Inference|Fallback)/.test(type))).toMatchObject([
      { type: 'FallbackReachable/1', status: 'True', reason: 'Reachable' },
      {
        type: 'InferenceReachable',
        status: 'False',
        reason: 'ModelNotListed',
        message: expect.stringContaining('"first"'),
      },
    ])
  })

  test('neither key is in the sandbox, or was printed', async () => {
    for (const key of [ANTHROPIC, SEARCH[agent].host].map(keyFor)) {
      expect(await stage.holds(agent, key), key).toBe(false)
      expect(p.transcript.join()).not.toContain(key)
    }
  })
}

/** One sandbox and one start of the agent show a named model, its fallback, search and Discord. */
export function serviceScenarios(stage, agent) {
  describe(`real ${agent} with Anthropic, search and Discord`, () => {
    const p = useProject(stage)
    const vendors = useVendors(stage)
    beforeAll(async () => {
      Object.assign(p.env, VENDOR_SECRETS)
      p.declare(
        sandbox(agent, {
          agent,
          image: stage.images?.[agent],
          heal: { startup: '5m' },
          ...servicesSpec(p, agent),
          ...DISCORD_SPEC,
        }),
      )
      const { steps } = await p.apply()
      const launches = steps.filter(({ kind }) => kind === 'agent.start')
      expect(launches, JSON.stringify(steps)).toHaveLength(1)
    })
    servicesTests(stage, p, agent, vendors)
    discordTests(stage, p, agent, { vendors, heard: () => JSON.stringify(vendors().services.chats) })
  })
}
