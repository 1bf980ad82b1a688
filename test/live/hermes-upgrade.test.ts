import { expect, test } from 'vitest'
import { chatInSession } from '../scenarios/hermes-stops.ts'
import { codes } from '../support/project.ts'
import { useLiveStage } from './stage.ts'

const stage = useLiveStage()
const NAME = 'upgraded'

test('an upgrade from Hermes 0.19.0 to 1.0.8 is blocked while Feishu is set up, and then keeps a conversation', async () => {
  const p = stage.testProject()
  const declare = (version) =>
    p.declare(stage.hermes(NAME, { image: { version }, verify: { chat: true }, heal: { startup: '5m' } }))
  declare('0.19.0')
  await p.apply()
  expect(await chatInSession(p, NAME, 'kept', 'my zebra is called Ada')).toBe('mock answer')
  expect(await p.apply()).toMatchObject({ steps: [], problems: [] })
  const launch = await p.launchRecord(NAME)

  declare('v1.0.8')
  await p.sh(NAME, 'echo FEISHU_APP_ID=cli_1 >>.hermes/.env')
  const blocked = await p.json('reconcile', '--allow-replace')
  expect([codes(blocked), await p.launchRecord(NAME)]).toEqual([['upgrade.feature-removed'], launch])

  await p.sh(NAME, 'sed -i /FEISHU/d .hermes/.env')
  await p.apply('--allow-replace')
  expect(await p.sh(NAME, 'realpath /opt/hermes/.venv/bin/python')).toMatch(/^\/opt\/hermes\/tools\/.*python3\.14$/)
  expect(await chatInSession(p, NAME, 'kept', 'what is it called?')).toBe('mock answer')
  expect(JSON.stringify(stage.model.chats.at(-1))).toMatch(/my zebra is called Ada.*what is it called/)
  expect(await p.apply()).toMatchObject({ steps: [], problems: [] })
}, 1_800_000)
