import { expect, test } from 'vitest'
import { released } from '../../agents/catalog/released.ts'
import { ModelHost } from './host.ts'

const ANTHROPIC = { image: { version: '0.19.0' }, inference: { baseUrl: 'https://api.anthropic.com', model: 'm' } }
const SLACK = { botToken: { fromEnv: 'KEY_A' }, appToken: { fromEnv: 'KEY_B' }, allowedUsers: ['U0123456789'] }

async function upgraded(spec, builtWith) {
  const host = new ModelHost({ a: spec })
  host.adjust = (loaded) => ({ ...loaded, buildContext: { path: '/context', digest: builtWith } })
  expect((await host.reconcile()).steps).not.toEqual([])
  host.adjust = (loaded) => loaded
  const { steps, problems } = await host.reconcile({ allowReplace: true })
  expect(steps).toEqual([])
  return problems.filter(({ code }) => code === 'image.outdated').map(({ message }) => message)
}

test("an image from the first release's Dockerfile is told what it lacks, and is not replaced", async () => {
  expect(await upgraded(ANTHROPIC, released.hermes.context)).toEqual([
    "the sandbox's image was built without Anthropic's SDK, which inference.baseUrl needs",
  ])
  expect(await upgraded({ agent: 'openclaw', channels: { slack: SLACK } }, released.openclaw.context)).toEqual([
    "the sandbox's image was built without OpenClaw's Slack plugin, which channels.slack needs",
  ])
})

test('nothing is said where the spec needs nothing new, or the image is a later one', async () => {
  expect(await upgraded({}, released.hermes.context)).toEqual([])
  expect(await upgraded(ANTHROPIC, 'dockerfile-1')).toEqual([])
})
