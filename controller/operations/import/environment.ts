// The variables of an agent that an earlier sandkeeper launched.
import { ok, ResultAsync } from 'neverthrow'
import type { Manifest } from '../../../agents/shared/manifest.ts'
import { getOwn } from '../../../reconcilers/model/values.ts'
import type { AsyncResult } from '../../util/result.ts'
import type { Runtime } from '../../runtimes/runtime.ts'
import type { Candidate } from './examine.ts'

/**
 * The variables that its agent was started with, if it runs. OpenShell hides them from an exec. The engine can read them
 * as root on 0.0, and as the agent's own user on 0.1, where root has no capabilities.
 */
export async function environmentIn(
  runtime: Runtime,
  { name, discovered, container }: Candidate,
): Promise<Record<string, string> | undefined> {
  const agent = discovered?.launches.api
  if (!agent) return undefined
  const readThroughEngine = (): AsyncResult<Record<string, string> | undefined> =>
    ResultAsync.combine([runtime.engine(), runtime.capabilities()]).andThen(([engine, { root }]) =>
      engine && container ? engine[root ? 'asRoot' : 'asSandboxUser'](container, 'environ', agent) : ok(undefined),
    )
  return runtime.guest(name, 'environ', agent).orElse(readThroughEngine).unwrapOr(undefined)
}

/** Set by the shell that a launch goes through. */
const OF_THE_SHELL = ['_', 'PWD', 'OLDPWD', 'SHLVL']

/** The agent's variables that came from a spec. */
export function fromSpec(
  environment: Record<string, string>,
  { discovered }: Candidate,
  { env, processes, privateNamesEnv }: Manifest,
): Record<string, string> {
  const given = [...OF_THE_SHELL, ...Object.keys({ ...discovered?.variables, ...env, ...processes.api?.env })]
  // A spec may override these, so another value is the spec's.
  const isOurs = ([name, value]: [string, string]): boolean =>
    given.includes(name) || getOwn(privateNamesEnv, name) === value
  return Object.fromEntries(Object.entries(environment).filter((variable) => !isOurs(variable)))
}
