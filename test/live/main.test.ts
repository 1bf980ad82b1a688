import { mainScenarios } from '../scenarios/main.ts'
import { useLiveStage } from './stage.ts'

mainScenarios(useLiveStage())
