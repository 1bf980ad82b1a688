import { resolve } from 'node:path'
import { beforeAll } from 'vitest'
import { createDependencies } from '../../controller/wiring.ts'
import { runtimeContract } from '../contract/runtime.ts'
import { must } from '../support/must.ts'
import { useLiveStage } from './stage.ts'

const stage = useLiveStage()
const image = 'contract:1'
let runtime

beforeAll(async () => {
  runtime = createDependencies('/nonexistent', stage.env).runtime({
    runtime: 'openshell',
    gateway: 'lab',
    workspace: 'default',
  })
  await must(
    (await must(runtime.engine())).build({ tag: image, build: { context: resolve('dist/agents/echo'), args: {} } }),
  )
})

runtimeContract(() => ({ runtime, image }))
