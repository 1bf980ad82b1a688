import { expect, test } from 'vitest'
import { verifiedAgent, wrongModelIsRolledBack } from '../scenarios/verify.ts'

/** A folder with the `openclaw` program, and the Node that it needs. */
const agentPath = process.env.SANDKEEPER_TEST_OPENCLAW

test.skipIf(!agentPath)(
  'real OpenClaw is rolled back from a wrong model, remembers no probe, and is waited for after a refused key',
  async () => {
    const it = await verifiedAgent('openclaw', agentPath)
    await wrongModelIsRolledBack(it)

    it.p.env.MODEL_KEY = it.model.key = 'rotated-model-key'
    it.use('mock')
    const { steps } = await it.p.apply()
    const notesOf = (step) => steps.find(({ kind }) => kind === step).notes ?? []
    expect([notesOf('agent.baseline'), notesOf('agent.verify')]).toEqual([[expect.stringContaining('401')], []])
  },
)
