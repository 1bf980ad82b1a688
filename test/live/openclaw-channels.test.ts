import { openClawChannelScenarios } from '../scenarios/openclaw-channels.ts'
import { useLiveStage } from './stage.ts'

openClawChannelScenarios(useLiveStage())
