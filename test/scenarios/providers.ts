// Every provider's dialect with the real agents. Each test changes the spec of a sandbox that has just used another.
import { describe, expect, test } from 'vitest'
import { modelProviders, searchProviders } from '../../agents/catalog/services/index.ts'
import { FOUND } from '../mocks/services.ts'
import { sandbox } from '../support/project.ts'
import { useProject } from '../support/stage.ts'
import { keyOf, useVendors } from './services.ts'

const ANTHROPIC = 'api.anthropic.com'
const hostOf = (provider) => (provider === 'ollama' ? provider : new URL(modelProviders[provider].baseUrl).host)

function useProviders(stage, agent) {
  const p = useProject(stage)
  const vendors = useVendors(stage)
  const services = () => vendors().services
  const at = (host, path = '') => `${stage.url(vendors())}/as/${host}${path}`
  return {
    p,
    services,
    at,
    /** Ollama's mock is not on Ollama's port. */
    choose: (provider, model) =>
      provider === 'ollama'
        ? { provider, model, baseUrl: at(provider) }
        : { provider, model, apiKey: keyOf(p, hostOf(provider)) },
    search: (provider) => ({ provider, apiKey: keyOf(p, searchProviders[provider].host) }),
    async apply(spec) {
      Object.assign(services(), { models: new Set(['first', 'second']), overloaded: new Set() })
      p.declare(sandbox(agent, { agent, image: stage.images?.[agent], heal: { startup: '5m' }, ...spec }))
      await p.apply()
    },
    /** Expects that answer, and gives the request that got the model's first reply. */
    async ask(text = 'hello', answer = 'mock answer') {
      const said = `${text} number ${services().chats.length}`
      const { stdout, stderr } = await p.run('chat', agent, said)
      expect.soft(stdout + stderr).toContain(answer)
      return services().chats.find(({ turns, isAnswered }) => isAnswered && JSON.stringify(turns).includes(said))
    },
    async expectReachable() {
      const checks = (await p.status(agent)).conditions.filter(({ type }) => /^(Inference|Fallback)/.test(type))
      expect.soft(checks).not.toEqual([])
      expect.soft(checks.filter(({ reason }) => reason !== 'Reachable')).toEqual([])
    },
  }
}

/** Hermes sets up a fallback in another way than its model, so each provider takes both parts. */
export function hermesProviderScenarios(stage) {
  describe('real Hermes at the named providers', () => {
    const { services, choose, search, apply, ask, expectReachable } = useProviders(stage, 'hermes')

    test.each([
      ['openai', 'brave', 'gemini'],
      ['gemini', 'exa', 'openrouter'],
      ['openrouter', 'firecrawl', 'nvidia'],
      ['nvidia', 'parallel', 'openai'],
    ])('%s answers, %s searches, and %s takes over', async (first, searcher, second) => {
      await apply({
        inference: { ...choose(first, 'first'), fallback: [choose(second, 'second')] },
        webSearch: search(searcher),
      })
      await expectReachable()
      expect.soft(await ask('search the web', FOUND)).toMatchObject({ host: hostOf(first), model: 'first' })
      expect.soft(services().searches.at(-1)).toMatchObject({ host: searchProviders[searcher].host })
      services().models.delete('first')
      expect(await ask()).toMatchObject({ host: hostOf(second), model: 'second' })
    })
  })

  describe('real Hermes at URLs of its own', () => {
    const { p, services, at, choose, apply, ask, expectReachable } = useProviders(stage, 'hermes')

    test("Anthropic's dialect is spoken at a baseUrl, and an overloaded model gives way", async () => {
      const fallback = [{ model: 'second', contextLength: 100_000 }]
      await apply({ inference: { ...choose('anthropic', 'first'), baseUrl: at(ANTHROPIC), fallback } })
      await expectReachable()
      expect.soft(await ask()).toMatchObject({ url: `/as/${ANTHROPIC}/v1/messages`, model: 'first' })
      services().overloaded.add('first')
      expect(await ask()).toMatchObject({ url: `/as/${ANTHROPIC}/v1/messages`, model: 'second' })
    })

    test("a small model at Ollama is sent no tools, and Gemini at a baseUrl takes over in OpenAI's dialect", async () => {
      const fallback = [{ ...choose('gemini', 'second'), baseUrl: at(hostOf('gemini'), '/v1beta') }]
      await apply({ inference: { ...choose('ollama', 'first'), contextLength: 8192, fallback } })
      expect.soft(await ask()).toMatchObject({ host: 'ollama', tools: [] })
      services().models.delete('first')
      expect(await ask()).toMatchObject({ url: expect.stringMatching(/openai\/chat\/completions$/), model: 'second' })
    })

    test("a plain baseUrl that is Anthropic's works, with tools again, and Ollama takes over", async () => {
      const fallback = [choose('ollama', 'second')]
      await apply({
        inference: { baseUrl: `https://${ANTHROPIC}`, model: 'first', apiKey: keyOf(p, ANTHROPIC), fallback },
      })
      await expectReachable()
      expect.soft(await ask()).toMatchObject({ host: ANTHROPIC, tools: expect.arrayContaining(['terminal']) })
      services().models.delete('first')
      expect(await ask()).toMatchObject({ host: 'ollama', model: 'second' })
    })

    test('back at a plain baseUrl, nothing of the providers is left', async () => {
      await apply({ inference: stage.inference })
      await ask('at the plain URL')
      expect(JSON.stringify(stage.model.chats)).toContain('at the plain URL')
      expect(await p.sh('hermes', 'cat ~/.hermes/config.yaml')).not.toMatch(
        /anthropic|api_mode|fallback|context_length/,
      )
    })
  })
}

/** OpenClaw sets up all of its models alike, so one chain shows every dialect. */
export function openClawProviderScenarios(stage) {
  describe('real OpenClaw at the named providers', () => {
    const { p, services, at, choose, search, apply, ask, expectReachable } = useProviders(stage, 'openclaw')

    test('it starts at a plain baseUrl, with search', async () => {
      const inference = { baseUrl: at('api.openai.com', '/v1'), model: 'first', apiKey: keyOf(p, 'api.openai.com') }
      await apply({ inference, webSearch: search('brave') })
      expect(await ask('search the web', FOUND)).toMatchObject({ url: '/as/api.openai.com/v1/chat/completions' })
    })

    test('each provider answers once those before it have failed', async () => {
      const chain = [
        ...['openai', 'gemini', 'openrouter', 'nvidia'].map((provider) =>
          choose(provider, `${/openrouter|nvidia/.test(provider) ? 'vendor/' : ''}of-${provider}`),
        ),
        { ...choose('anthropic', 'of-anthropic'), baseUrl: at(ANTHROPIC) },
        { ...choose('ollama', 'of-ollama'), contextLength: 30_000 },
      ]
      await apply({ inference: { ...chain[0], fallback: chain.slice(1) } })
      services().models = new Set(chain.map(({ model }) => model))
      await expectReachable()
      for (const { provider, model } of chain) {
        const asked = await ask()
        expect.soft(asked).toMatchObject({ host: hostOf(provider), model })
        expect.soft(asked?.tools.length > 0, `tools for ${provider}`).toBe(provider !== 'ollama')
        services().models.delete(model)
      }
    })

    test('back at a plain baseUrl, neither the providers nor the earlier URL win', async () => {
      await apply({ inference: stage.inference })
      await ask('at the plain URL')
      expect(JSON.stringify(stage.model.chats)).toContain('at the plain URL')
      const { models, agents } = JSON.parse(await p.sh('openclaw', 'cat ~/.openclaw/openclaw.json'))
      expect([Object.keys(models.providers), agents.defaults.model]).toEqual([
        ['sandkeeper'],
        { primary: 'sandkeeper/mock' },
      ])
    })
  })
}
