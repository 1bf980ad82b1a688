import { serviceScenarios } from '../scenarios/services.ts'
import { useLiveStage } from './stage.ts'

const stage = useLiveStage()
serviceScenarios(stage, 'hermes')
serviceScenarios(stage, 'openclaw')
