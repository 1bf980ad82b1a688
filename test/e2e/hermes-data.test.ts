import { describe } from 'vitest'
import { dataScenarios } from '../scenarios/data.ts'
import { HERMES_BIN, startStandIn } from '../stand-in/index.ts'
import { useStage } from '../support/stage.ts'

describe.skipIf(!HERMES_BIN)('real Hermes on the stand-in', () => dataScenarios(useStage(startStandIn)))
