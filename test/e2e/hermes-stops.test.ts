import { describe } from 'vitest'
import { drainTest } from '../scenarios/hermes-stops.ts'
import { verifiedAgent } from '../scenarios/verify.ts'
import { HERMES_BIN } from '../stand-in/index.ts'

describe.skipIf(!HERMES_BIN)('real Hermes', () =>
  drainTest(async () => ({ ...(await verifiedAgent('hermes', HERMES_BIN)), name: 'probed' })),
)
