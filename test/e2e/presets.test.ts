import { presetScenario } from '../scenarios/presets.ts'
import { startStandIn } from '../stand-in/index.ts'
import { useStage } from '../support/stage.ts'

presetScenario(useStage(startStandIn))
