import { describe } from 'vitest'
import { rolloutScenarios } from '../scenarios/rollout.ts'
import { HERMES_BIN, startStandIn } from '../stand-in/index.ts'
import { useStage } from '../support/stage.ts'

describe.skipIf(!HERMES_BIN)('real Hermes on the stand-in', () => rolloutScenarios(useStage(startStandIn)))
