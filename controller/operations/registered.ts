// For commands that take a NAME: they work from the registry, without the specs.
import { err, ok, type Result, safeTry } from 'neverthrow'
import type { Target } from '../../reconcilers/model/desired.ts'
import { lastAppliedTarget } from '../../reconcilers/planner/fallback.ts'
import { problem, type Problem } from '../../reconcilers/model/problem.ts'
import type { Records } from '../../reconcilers/model/record.ts'
import { requireKnown } from '../../reconcilers/model/observation.ts'
import { isOurs, isReachable, type ObservedState } from '../../reconcilers/model/observed.ts'
import type { AsyncResult } from '../util/result.ts'
import { observe } from '../engine/observe/observe.ts'
import { type SandboxRef, openContext, type RunContext } from '../engine/context.ts'
import { locationsInUse } from '../engine/locations.ts'
import type { Runtime } from '../runtimes/runtime.ts'
import { knownSecrets } from '../engine/known-secrets.ts'
import { redaction } from '../secrets/redact.ts'
import type { Caller } from './caller.ts'
import { unknownSandbox } from './selection.ts'

export interface SandboxHandle {
  context: RunContext
  subject: SandboxRef
  target: Target
  runtime: Runtime
}

/** Reads the registry, and writes nothing. */
export function openRegistry({
  newDeps,
  progress,
  signal,
}: Caller): AsyncResult<{ context: RunContext; records: Records }> {
  // A registry that holds anything has its identity already.
  return openContext(newDeps(), { writes: false, reporter: progress, signal }).andThen((context) =>
    context.deps.store.registry.read().map((records) => ({ context, records })),
  )
}

export function refsOf(records: Records): (name: string) => SandboxRef {
  const locations = locationsInUse(records)
  return (name) => ({ name, locations, secrets: new Map() })
}

/** Fails with `sandbox.unknown` unless a spec has been applied to a sandbox of this name. */
export function openSandbox(caller: Caller, name: string | undefined): AsyncResult<SandboxHandle> {
  return safeTry(async function* () {
    const { context, records } = yield* openRegistry(caller)
    const record = records.get(name ?? '')
    const target =
      record && lastAppliedTarget({ record, revisions: yield* context.deps.store.of(name ?? '').revisions(record) })
    if (!name || !record || !target) return err(unknownSandbox(name ?? '', [...records.keys()]))
    return ok({
      context,
      subject: refsOf(records)(name),
      target,
      runtime: context.deps.runtime(record.place),
    })
  })
}

/** Hides, in a sandbox's output, every secret that is stored for it and whatever looks like a token. */
export const redactor = ({ context, subject, runtime }: SandboxHandle): AsyncResult<(text: string) => string> =>
  knownSecrets(context.deps, runtime, subject.name).map(redaction)

/** Observes under the sandbox's lock, and releases the lock before it returns. */
export function observeReady({ context, subject }: SandboxHandle): AsyncResult<ObservedState> {
  return context.deps.store.withSandbox(subject.name, () =>
    observe(context, subject).andThen(mustBeReady(subject.name)),
  )
}

export const mustBeReady =
  (name: string) =>
  (view: ObservedState): Result<ObservedState, Problem> =>
    requireKnown(view.sandbox).andThen((sandbox) => {
      if (isReachable(view)) return ok(view)
      const state = !sandbox
        ? 'does not exist'
        : isOurs(view)
          ? `is ${sandbox.phase}`
          : 'is not the one that we created'
      return err(problem('sandbox.not-ready', `sandbox ${name} ${state}`, `See: sandkeeper status ${name}`))
    })
