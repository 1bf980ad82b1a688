import { startStandIn } from '../stand-in/index.ts'
import { useStage } from '../support/stage.ts'
import { credentialsContract } from './credentials.ts'

credentialsContract(useStage(() => startStandIn({ version: '0.1.15' })))
