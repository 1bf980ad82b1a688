import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { imageRegistryScenario } from '../scenarios/image-registry.ts'
import { startFarGateway } from './far-gateway.ts'
import { ENGINE } from './lab.ts'
import { useLiveStage } from './stage.ts'

describe.runIf(ENGINE === 'docker')('a real registry, and a gateway on a second engine', () => {
  const stage = useLiveStage()
  let far
  beforeAll(async () => void (far = await startFarGateway(stage)))
  afterAll(() => far?.close())
  // The lab's base image holds the wheels that Hermes needs.
  const { p } = imageRegistryScenario(stage, () => far, {
    packages: { pip: ['distro'] },
    program: 'python3 -c "import distro"',
  })

  test('the self-test pushes its image too', async () => {
    const { selfTest } = await p.json('doctor', '--self-test')
    expect(selfTest.filter(({ status }) => status !== 'ok')).toEqual([])
    expect(selfTest[0].message).toContain(`${far.registry}/moved/echo@sha256:`)
  })
})
