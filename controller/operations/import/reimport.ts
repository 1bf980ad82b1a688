// Takes a sandbox with our label back into a registry that has lost it. Nothing in the sandbox changes.
import { err, ok, safeTry } from 'neverthrow'
import pLimit from 'p-limit'
import { launchSecrets, providersOf, type ResolvedSpec } from '../../../reconcilers/model/desired.ts'
import { configDrift, fileDrift } from '../../../reconcilers/compare/drift.ts'
import { lastAppliedTarget } from '../../../reconcilers/planner/fallback.ts'
import { launchDigest } from '../../../reconcilers/compare/launch.ts'
import { isError, problem, type Problem, warning } from '../../../reconcilers/model/problem.ts'
import { blankRecord, type SandboxRecord } from '../../../reconcilers/model/record.ts'
import { ifPresent } from '../../../reconcilers/model/observation.ts'
import { mapValues, getOwn } from '../../../reconcilers/model/values.ts'
import type { ObservedState } from '../../../reconcilers/model/observed.ts'
import type { AsyncResult } from '../../util/result.ts'
import { environmentOf } from '../../engine/guest-requests.ts'
import { observe } from '../../engine/observe/observe.ts'
import type { SecretValues, RunContext } from '../../engine/context.ts'
import type { Specs } from '../../sources/specs/load.ts'
import type { LoadedSpec } from '../../sources/specs/with-inputs.ts'
import { resolveSpecs } from '../../engine/resolve.ts'
import { environmentIn, fromSpec } from './environment.ts'
import type { Candidate } from './examine.ts'

export function reimport(
  context: RunContext,
  specs: Specs,
  candidates: Candidate[],
  env: NodeJS.ProcessEnv,
): AsyncResult<Problem[]> {
  return safeTry(async function* () {
    if (specs.problems.some(isError)) return ok(specs.problems)
    const sandboxes = specs.sandboxes.map((loaded) =>
      withVersion(
        loaded,
        candidates.find(({ name }) => name === loaded.name),
      ),
    )
    const { resolvedSpecs, secrets } = yield* resolveSpecs(context, { ...specs, sandboxes }, env)
    const results = await pLimit(4).map(candidates, async (candidate) => {
      const resolvedSpec = resolvedSpecs.find(({ desired }) => desired.name === candidate.name)
      return resolvedSpec
        ? reclaim(context, candidate, resolvedSpec, secrets).match(
            (notes) => notes,
            (why) => [{ ...why, sandbox: candidate.name }],
          )
        : []
    })
    return ok(results.flat())
  })
}

/** A spec without `image.version` keeps the version that its sandbox has, which the lost registry recorded. */
function withVersion(loaded: LoadedSpec, candidate: Candidate | undefined): LoadedSpec {
  const { image = {} } = loaded.spec
  if (!candidate?.version || typeof image === 'string' || 'build' in image) return loaded
  return { ...loaded, spec: { ...loaded.spec, image: { version: candidate.version, ...image } } }
}

const UNREADABLE_KEY = problem(
  'import.key',
  'not imported: its agent is running with a server key that could not be read back',
  'Set serverKey in its spec to the key that its clients use, and import again. If that key is lost, set a new one, import, and run "sandkeeper restart".',
)

function reclaim(
  context: RunContext,
  candidate: Candidate,
  resolvedSpec: ResolvedSpec,
  secrets: SecretValues,
): AsyncResult<Problem[]> {
  const { store } = context.deps
  const { desired, revision } = resolvedSpec
  const { name, manifest } = desired
  const runtime = context.deps.runtime(desired.place)
  const files = store.of(name)
  return store.withSandbox(name, () =>
    safeTry(async function* () {
      if ((yield* store.registry.read()).has(name)) return ok([])
      const environment = await environmentIn(runtime, candidate)
      const [variable = ''] =
        Object.entries({ ...manifest.env, ...manifest.processes.api?.env }).find(
          ([, value]) => value === '{{serverKey}}',
        ) ?? []
      const key = getOwn(environment, variable)
      const isRunning = candidate.discovered?.launches.api !== undefined
      if (isRunning && variable && !key && !desired.serverKey) return err(UNREADABLE_KEY)
      yield* files.closeJournal()
      yield* files.saveRevision(revision, desired)
      for (const { digest } of launchSecrets(desired)) {
        const value = secrets.get(digest)
        if (value !== undefined) yield* files.saveSecret(digest, value)
      }
      if (key && !desired.serverKey) yield* files.saveGeneratedKey(key)

      const attached = (yield* runtime.attached(name)).filter((provider) => provider.startsWith(`sk-${name}-`))
      const record = recordOf(candidate, resolvedSpec, attached)
      yield* store.registry.update(name, () => record)
      const view = yield* observe(context, { name, desired, locations: [], secrets })
      const expected = await environmentOf('api', desired, files).unwrapOr(undefined)
      // Variables that cannot be read are no evidence of a change, so they cause no restart.
      const unchanged =
        environment === undefined
          ? isRunning
          : expected !== undefined &&
            (!variable || expected.serverKey === key) &&
            Object.entries(expected.literal).every(([each, value]) => getOwn(environment, each) === value) &&
            Object.keys(fromSpec(environment, candidate, manifest)).every((each) => each in expected.literal)
      yield* store.registry.update(name, () => withWhatMatches(record, view, unchanged))

      const notes = [
        !key &&
          !isRunning &&
          !desired.serverKey &&
          warning(
            'import.key',
            'its server key could not be read back, so it gets a new one',
            `See: sandkeeper key ${name}`,
          ),
        isRunning &&
          environment === undefined &&
          warning(
            'import.environment',
            "its agent's variables and server key could not be read back, and are taken to be the spec's",
            `If they differ, run: sandkeeper restart ${name}`,
          ),
        desired.credentials.length > 0 &&
          warning('import.credentials', "its providers cannot be read back, and are taken to hold this shell's values"),
      ]
      return ok(notes.flatMap((each) => (each ? { ...each, sandbox: name } : [])))
    }),
  )
}

function recordOf({ id, ports: found }: Candidate, resolvedSpec: ResolvedSpec, providers: string[]): SandboxRecord {
  const { desired, revision, source, labels, running, replace, protect } = resolvedSpec
  const { tag, version } = desired.image
  const ports = mapValues(found, ({ port }) => port)
  const digestOfProvider = (provider: string): string =>
    desired.credentials.find((each) => each.provider === provider)?.secret.digest ?? ''
  return {
    ...blankRecord(desired.place),
    ...{ source, labels, running, replace, protect, ports },
    paused: { spec: resolvedSpec.paused, operator: false },
    target: revision,
    applied: { revision, ports },
    served: Object.values(ports),
    sandbox: { id, shape: desired.shape, image: { tag, version } },
    credentials: Object.fromEntries(providers.map((provider) => [provider, digestOfProvider(provider)])),
    owned: { keys: [], files: [], providers: providersOf(desired) },
  }
}

/** Its launch records hold digests under a key that is lost. Where all else matches, they count as the spec's. */
function withWhatMatches(record: SandboxRecord, view: ObservedState, sameEnvironment: boolean): SandboxRecord {
  const inside = ifPresent(view.inside)
  const target = lastAppliedTarget(view)
  if (!inside || !target) return record
  const { desired } = target
  const [keys, paths] = [configDrift(desired, inside), fileDrift(desired, inside)]
  const owned = {
    ...record.owned,
    keys: desired.config.filter((entry) => !keys.includes(entry)).map(({ path }) => path),
    files: Object.keys(desired.files).filter((path) => !paths.includes(path)),
  }
  const digests = Object.entries(inside.processes).map(
    ([process, { digest }]) => [digest, launchDigest(target, view, process)] as const,
  )
  return {
    ...record,
    owned,
    ...(sameEnvironment && keys.length + paths.length === 0 && { inherited: Object.fromEntries(digests) }),
  }
}
