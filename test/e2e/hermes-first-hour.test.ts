import { describe } from 'vitest'
import { lostStateScenarios } from '../scenarios/adoption.ts'
import { tutorialScenario } from '../scenarios/tutorial.ts'
import { HERMES_BIN, startStandIn } from '../stand-in/index.ts'
import { useStage } from '../support/stage.ts'

describe.skipIf(!HERMES_BIN)('real Hermes on the stand-in', () => {
  const stage = useStage(startStandIn)
  tutorialScenario(stage)
  lostStateScenarios(stage)
})
