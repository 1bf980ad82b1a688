import { afterAll, beforeAll, onTestFinished } from 'vitest'
import { mockModel } from '../mocks/model.ts'
import { project, sandbox } from './project.ts'

export const MODEL_KEY = 'model-key-5f1c09e7a2b4'

/** Returns the id of the container that runs a sandbox's workload. On 0.1 its supervisor has another. */
export async function findContainer(engine, name) {
  const listIds = async (...labels) =>
    (await engine(['ps', '-aq', ...labels.flatMap((label) => ['--filter', `label=openshell.ai/${label}`])])).stdout
  return (await listIds(`sandbox-name=${name}`, 'isolation-role=sandbox')) || listIds(`sandbox-name=${name}`)
}

/**
 * Gives a suite an OpenShell, real or stand-in, and a mock model that its sandboxes reach.
 * `start` gives { env, run, close }, the ports to expect, and where mocks must listen.
 */
export function useStage(start) {
  const stage = {}
  beforeAll(async () => {
    const started = await start()
    const model = await mockModel(MODEL_KEY, started.listen)
    const url = (server) => `http://host.openshell.internal:${server.port}`
    const inference = { baseUrl: `${url(model)}/v1`, model: 'mock', apiKey: { fromEnv: 'MODEL_KEY' } }
    Object.assign(stage, { line: '0.0', root: true }, started, {
      model,
      url,
      inference,
      openshell: (...args) => started.run('openshell', ['-g', 'lab', ...args]),
      hermes: (name, spec = {}) => sandbox(name, { agent: 'hermes', inference, ...spec }),
      project: () =>
        project({
          env: { ...started.env, MODEL_KEY },
          hostSpec: { openshell: { gateway: 'lab' }, portRanges: started.portRanges },
        }),
      testProject() {
        const made = stage.project()
        onTestFinished(made.close)
        return made
      },
      /** The id and start time of a sandbox's container. */
      async container(name) {
        const { engine = (args) => started.run('docker', args) } = started
        const id = await findContainer(engine, name)
        return (await engine(['inspect', '--format', '{{.Id}} {{.State.StartedAt}}', id])).stdout
      },
    })
  })
  // A teardown that `beforeAll` returns is skipped when a later one fails, which would leave a live engine running.
  afterAll(async () => {
    await stage.model?.close()
    await stage.close?.()
  })
  return stage
}

/** One project for all tests of the enclosing suite, which then run as one story. */
export function useProject(stage) {
  const shared = {}
  beforeAll(() => void Object.assign(shared, stage.project()))
  afterAll(() => shared.close?.())
  return shared
}
