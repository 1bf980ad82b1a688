import { describe, expect, test } from 'vitest'
import { stringify } from 'yaml'
import { imageRegistryScenario } from '../scenarios/image-registry.ts'
import { startStandIn } from '../stand-in/index.ts'
import { REGISTRY } from '../stand-in/registry.js'
import { DEB_PROGRAM, writeFiles } from '../support/packages.ts'
import { echo, host, kinds, RANGES } from '../support/project.ts'
import { useStage } from '../support/stage.ts'
import { standInProject } from '../support/stand-in-project.ts'

describe("a remote gateway, with the Host's imageRegistry", () => {
  const stage = useStage(async () => {
    const os = await startStandIn()
    os.addRemoteGateway('other')
    writeFiles(os.state.path('debs'), { 'greet-deb': DEB_PROGRAM })
    os.configure({ packageSources: { DEBS: os.state.path('debs') } })
    return os
  })
  const far = {
    gateway: 'other',
    registry: REGISTRY,
    setRegistry: (registry) => stage.configure({ registry }),
    imageOf: (name) => stage.record(name, 'other').image,
    forget: (tag) => stage.run('docker', ['image', 'rm', tag]),
  }
  imageRegistryScenario(stage, () => far, { packages: { apt: ['greet-deb'] }, program: 'greet-deb' })
})

test('only a gateway that cannot see our engine gets a push, from Podman where Docker is down', async () => {
  const { os, p } = await standInProject({ driver: 'podman' })
  os.addRemoteGateway('other')
  writeFiles(os.state.path('bin'), { docker: '#!/bin/sh\necho Cannot connect to the Docker daemon >&2\nexit 1\n' })
  p.write('specs/host.yaml', stringify(host({ portRanges: RANGES, imageRegistry: REGISTRY })))
  p.declare(echo('near', { running: false }), echo('far', { running: false, openshell: { gateway: 'other' } }))
  const result = await p.apply()
  expect([kinds(result, 'near').includes('image.push'), os.record('near').image]).toEqual([
    false,
    expect.stringMatching(/^sandkeeper\/echo:/),
  ])
  expect(os.record('far', 'other').image).toMatch(`${REGISTRY}/echo@sha256:`)
})
