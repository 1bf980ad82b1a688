import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { beforeAll, describe } from 'vitest'
import { createDependencies } from '../../controller/wiring.ts'
import { startStandIn } from '../stand-in/index.ts'
import { runtimeContract } from './runtime.ts'

describe('local', () => {
  let runtime
  beforeAll(() => {
    const dir = mkdtempSync(join(tmpdir(), 'sk-contract-'))
    runtime = createDependencies(dir).runtime({ runtime: 'local', gateway: '', workspace: '' })
    return async () => {
      await runtime.delete('contract')
      rmSync(dir, { recursive: true })
    }
  })
  runtimeContract(() => ({ runtime }))
})

describe.each([
  ['0.0.116', 'docker'],
  ['0.1.15', 'docker'],
  ['0.1.15', 'podman'],
])('the stand-in for OpenShell %s with %s', (version, driver) => {
  let runtime
  beforeAll(async () => {
    const standIn = await startStandIn({ version, driver })
    runtime = createDependencies('/nonexistent', standIn.env).runtime({
      runtime: 'openshell',
      gateway: 'lab',
      workspace: 'default',
    })
    return standIn.close
  })
  runtimeContract(() => ({ runtime, image: 'plain:1' }))
})
