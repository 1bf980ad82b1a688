// One self-test on one gateway: what it works with, and the sandbox that it asks for.
import { randomBytes } from 'node:crypto'
import { ok, safeTry } from 'neverthrow'
import { echo } from '../../../../agents/catalog/echo/manifest.ts'
import type { Environment } from '../../../../agents/shared/protocol.ts'
import type { Desired } from '../../../../reconcilers/model/desired.ts'
import { problem, type Problem } from '../../../../reconcilers/model/problem.ts'
import type { Location } from '../../../../reconcilers/model/record.ts'
import { buildDesired } from '../../../../reconcilers/spec/build-desired.ts'
import type { SandboxSpec } from '../../../../reconcilers/spec/schema.ts'
import { asset } from '../../../util/assets.ts'
import type { AsyncResult } from '../../../util/result.ts'
import type { Runtime } from '../../../runtimes/runtime.ts'
import { digestBuildContext } from '../../../sources/specs/inputs.ts'
import type { Clock, Dependencies } from '../../../engine/dependencies.ts'
import type { Intent } from './intents.ts'
import type { Mock } from './mock.ts'
import { PLACEMENTS, variableOf } from './placements.ts'

export const THIS_HOST = 'host.openshell.internal'

export interface Trial {
  deps: Dependencies
  runtime: Runtime
  intent: Intent
  /** Stores the intent again, once it has gained the sandbox's id. */
  save(): AsyncResult<void>
  signal?: AbortSignal
  desired: Desired
  /** The same with the network rule moved from `mocks.before` to `mocks.after`. */
  changed: Desired
  imageRegistry?: string
  mocks: Record<'keyed' | 'before' | 'after', Mock>
  /** By variable: a value that is good for nothing else. */
  secrets: Record<string, string>
  /** By variable: why the gateway did not take that credential. */
  refused: Record<string, Problem>
  /** The PID of the launched process. */
  pid?: number
}

export const randomWord = (bytes = 12): string => randomBytes(bytes).toString('hex')

/** Made as a spec's would be, so that image, policy and profiles are those of a reconcile. */
export function desiredFor(
  name: string,
  place: Location,
  ports: { keyed: number; open: number },
  image?: string,
): Desired {
  const credentials = Object.entries(PLACEMENTS).map(([kind, { declared }]) => [
    variableOf(kind),
    { fromEnv: variableOf(kind), hosts: [`${THIS_HOST}:${ports.keyed}`], placement: declared },
  ])
  const spec: SandboxSpec = {
    agent: 'echo',
    image,
    credentials: Object.fromEntries(credentials) as SandboxSpec['credentials'],
    network: { allow: [{ host: `${THIS_HOST}:${ports.open}`, access: 'read-only' }] },
  }
  const buildContext = digestBuildContext(asset('dist', 'agents', 'echo'))
  return buildDesired(
    { name, labels: {}, spec, agent: echo, host: {}, policy: {}, files: {}, buildContext },
    { place, secret: () => ({ reference: '', digest: '' }) },
  )
}

export const environmentFor = ({ name, manifest }: Desired, home = manifest.home): Environment => ({
  name,
  home,
  serverKey: randomWord(),
  templates: manifest.processes.api?.env ?? {},
  literal: {},
  unset: [],
  aliases: {},
})

/** The runner gives it the code of the assumption. */
export const untrue = (message: string, next?: string): Problem => problem('self-test', message, next)

/** Retries until success, timeout or abort, and fails with the last problem. */
export function eventually<T>(
  clock: Clock,
  ms: number,
  ask: () => AsyncResult<T>,
  signal?: AbortSignal,
): AsyncResult<T> {
  return safeTry(async function* () {
    for (const deadline = clock.now() + ms; clock.now() < deadline && !signal?.aborted; await clock.sleep(500)) {
      const answer = await ask()
      if (answer.isOk()) return answer
    }
    return ok(yield* ask())
  })
}
