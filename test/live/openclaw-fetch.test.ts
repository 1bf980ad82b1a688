import { expect, onTestFinished, test } from 'vitest'
import { serve } from '../support/net.ts'
import { sandbox } from '../support/project.ts'
import { useLiveStage } from './stage.ts'
import { SERVER_HOST } from './vendors.ts'

const stage = useLiveStage()
const TEXT = 'Quokkas live on Rottnest Island'

test('OpenClaw fetches a page from a host that the spec allows', async () => {
  const page = await serve(
    (_, response) => void response.setHeader('content-type', 'text/plain').end(TEXT),
    stage.listen,
  )
  onTestFinished(page.close)
  const p = stage.testProject()
  const host = `${SERVER_HOST}:${page.port}`
  const spec = { agent: 'openclaw', inference: stage.inference, network: { allow: [host] }, heal: { startup: '5m' } }
  p.declare(sandbox('claw', spec))
  await p.apply()
  const { stdout } = await p.run('chat', 'claw', `fetch the page http://${host}/quokka`)
  const { messages, tools = [] } = stage.model.chats.at(-1)
  expect(stdout, JSON.stringify([tools.map((tool) => tool.function.name), messages.slice(1)])).toContain(TEXT)
  expect(page.requests.map(({ url }) => url)).toEqual(['/quokka'])
  expect(await p.apply()).toMatchObject({ steps: [], problems: [] })
}, 1_800_000)
