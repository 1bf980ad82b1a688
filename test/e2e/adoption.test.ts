import { adoptionScenarios } from '../scenarios/adoption.ts'
import { startStandIn } from '../stand-in/index.ts'
import { useStage } from '../support/stage.ts'

adoptionScenarios(useStage(startStandIn))
