import { describe } from 'vitest'
import { openClawProviderScenarios } from '../scenarios/providers.ts'
import { startStandIn } from '../stand-in/index.ts'
import { useStage } from '../support/stage.ts'

/** A folder with the `openclaw` program, and the Node that it needs. */
const agentPath = process.env.SANDKEEPER_TEST_OPENCLAW

describe.skipIf(!agentPath)('on the stand-in', () =>
  openClawProviderScenarios(useStage(() => startStandIn({ agentPath }))),
)
