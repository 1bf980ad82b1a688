import { startStandIn, VERSIONS } from '../stand-in/index.ts'
import { useStage } from '../support/stage.ts'
import { preflightContract } from './preflight.ts'

preflightContract(useStage(() => startStandIn({ version: VERSIONS['0.1'] })))
