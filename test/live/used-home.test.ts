import { usedHomeScenario } from '../scenarios/used-home.ts'
import { useLiveStage } from './stage.ts'

usedHomeScenario(useLiveStage())
