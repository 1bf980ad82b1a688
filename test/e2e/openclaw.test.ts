import { describe } from 'vitest'
import { openClawScenarios } from '../scenarios/configuration.ts'
import { HERMES_BIN, startStandIn } from '../stand-in/index.ts'
import { useStage } from '../support/stage.ts'

/** A folder with the `openclaw` program, and the Node that it needs. */
const agentPath = process.env.SANDKEEPER_TEST_OPENCLAW

describe.skipIf(!HERMES_BIN || !agentPath)('real OpenClaw on the stand-in', () =>
  openClawScenarios(useStage(() => startStandIn({ agentPath }))),
)
