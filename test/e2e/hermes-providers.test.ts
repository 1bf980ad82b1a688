import { describe } from 'vitest'
import { hermesProviderScenarios } from '../scenarios/providers.ts'
import { HERMES_BIN, startStandIn } from '../stand-in/index.ts'
import { useStage } from '../support/stage.ts'

describe.skipIf(!HERMES_BIN)('on the stand-in', () => hermesProviderScenarios(useStage(startStandIn)))
