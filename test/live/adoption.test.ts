import { adoptionScenarios, lostStateScenarios } from '../scenarios/adoption.ts'
import { tutorialScenario } from '../scenarios/tutorial.ts'
import { useLiveStage } from './stage.ts'

const stage = useLiveStage()

lostStateScenarios(stage)
tutorialScenario(stage)
adoptionScenarios(stage)
