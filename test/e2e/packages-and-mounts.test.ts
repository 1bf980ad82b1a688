import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, beforeAll, describe } from 'vitest'
import { packagesAndMounts } from '../scenarios/packages-and-mounts.ts'
import { startStandIn, VERSIONS } from '../stand-in/index.ts'
import { CAN_MOUNT } from '../support/mounts.ts'
import { DEB_PROGRAM, makeWheel, mockNpmRegistry, PACKAGES, writeFiles } from '../support/packages.ts'
import { useStage } from '../support/stage.ts'

let dir, registry
beforeAll(async () => {
  dir = mkdtempSync(join(tmpdir(), 'sk-packages-'))
  writeFiles(dir, { 'debs/greet-deb': DEB_PROGRAM })
  await makeWheel(dir)
  registry = await mockNpmRegistry(dir)
})
afterAll(async () => {
  await registry.close()
  rmSync(dir, { recursive: true })
})

describe.skipIf(!CAN_MOUNT).each([
  { line: '0.0', packages: PACKAGES },
  { line: '0.1', packages: { pip: PACKAGES.pip }, brief: true },
])('packages and mounts on OpenShell $line', ({ line, ...rest }) => {
  const stage = useStage(async () => {
    const os = await startStandIn({ version: VERSIONS[line] })
    const ofNpm = { npm_config_offline: 'false', npm_config_registry: registry.url }
    os.configure({ packageSources: { DEBS: join(dir, 'debs'), PIP_FIND_LINKS: join(dir, 'wheels'), ...ofNpm } })
    return os
  })
  const permitMounts = () =>
    stage.configure({ enable_bind_mounts: true, allow_driver_config: true, resource_admission: false })
  packagesAndMounts(stage, { ...rest, permitMounts })
})
