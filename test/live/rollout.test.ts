import { rolloutScenarios } from '../scenarios/rollout.ts'
import { useLiveStage } from './stage.ts'

rolloutScenarios(useLiveStage())
