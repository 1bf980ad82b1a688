import { expect, test } from 'vitest'
import { verifiedAgent, wrongModelIsRolledBack } from '../scenarios/verify.ts'
import { HERMES_BIN } from '../stand-in/index.ts'

test.skipIf(!HERMES_BIN)(
  'real Hermes is rolled back from a wrong model, remembers no probe, and keeps a change during an outage',
  async () => {
    const it = await verifiedAgent('hermes', HERMES_BIN)
    await wrongModelIsRolledBack(it)

    it.model.outage = 401
    it.use('other')
    const { steps } = await it.p.apply()
    expect(steps.find(({ kind }) => kind === 'agent.verify').notes).toEqual([
      expect.stringMatching(/kept untested.*HTTP 401/),
    ])
  },
)
