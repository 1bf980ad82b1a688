import { describe } from 'vitest'
import { serviceScenarios } from '../scenarios/services.ts'
import { HERMES_BIN, startStandIn } from '../stand-in/index.ts'
import { useStage } from '../support/stage.ts'

describe.skipIf(!HERMES_BIN)('on the stand-in', () => serviceScenarios(useStage(startStandIn), 'hermes'))
