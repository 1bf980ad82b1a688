import { configurationScenarios, openClawScenarios } from '../scenarios/configuration.ts'
import { useLiveStage } from './stage.ts'

const stage = useLiveStage()

configurationScenarios(stage)
openClawScenarios(stage)
