// Few of the general histories have both a remote gateway and a registry, so these have nothing else.
import * as fc from 'fast-check'
import { test } from 'vitest'
import { history } from './histories.ts'
import { survives } from './settle.ts'

const numRuns = Number(process.env.SANDKEEPER_TEST_HISTORIES ?? 400) / 8
const pushing = history.map((each) => ({ ...each, hasEngine: false, imageRegistry: 'registry.test/agents' }))

test('with every built image pushed to a registry, the rules hold and the host converges', () =>
  fc.assert(
    fc.property(pushing, (each) => survives(each)),
    { numRuns: Math.ceil(numRuns), seed: 1 },
  ))
