import { watchScenarios } from '../scenarios/watch.ts'
import { useLiveStage } from './stage.ts'

watchScenarios(useLiveStage())
