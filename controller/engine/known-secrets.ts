import { ok, ResultAsync, safeTry } from 'neverthrow'
import type { AsyncResult } from '../util/result.ts'
import type { Runtime } from '../runtimes/runtime.ts'
import type { Dependencies } from './dependencies.ts'

/** Every secret value that we gave to a sandbox, for keeping them out of what comes back from it. */
export function knownSecrets(deps: Dependencies, runtime: Runtime, name: string): AsyncResult<string[]> {
  const files = deps.store.of(name)
  return safeTry(async function* () {
    const stored = yield* ResultAsync.combine((yield* files.storedSecrets()).map((digest) => files.secret(digest)))
    const key = yield* files.generatedKey()
    return ok([...stored, ...(key ? [key] : []), ...(yield* runtime.exposedCredentials(name))])
  })
}
