import { dataScenarios } from '../scenarios/data.ts'
import { useLiveStage } from './stage.ts'

dataScenarios(useLiveStage())
