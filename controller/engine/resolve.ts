// Resolves loaded specs: reads their secrets, and fills in what depends on the registry and the environment.
import { err, ok, okAsync, type Result } from 'neverthrow'
import type { Secret, ResolvedSpec } from '../../reconcilers/model/desired.ts'
import { getRevisionName } from '../../reconcilers/model/revision-name.ts'
import { refuseSharedTokens } from '../../reconcilers/fleet/fleet.ts'
import { distinct, isError, problem, type Problem } from '../../reconcilers/model/problem.ts'
import type { Location, SandboxRecord } from '../../reconcilers/model/record.ts'
import { currentName, underName } from '../../reconcilers/model/rename.ts'
import type { SecretReference } from '../../reconcilers/spec/fields/secret.ts'
import type { AsyncResult } from '../util/result.ts'
import { locationAt } from './locations.ts'
import type { SecretValues, RunContext } from './context.ts'
import type { LoadedSpec } from '../sources/specs/with-inputs.ts'
import type { Specs } from '../sources/specs/load.ts'
import { resolveBackup } from './resolve-backup.ts'
import { keepingRevision } from './stored-revision.ts'
import { SecretMemory } from '../secrets/memory.ts'
import { secretReader, type SecretReader } from '../secrets/reader.ts'
import { type SandboxSecrets, sandboxSecrets } from './sandbox-secrets.ts'

const MIN_SERVER_KEY = 16

export interface ResolvedSpecs {
  resolvedSpecs: ResolvedSpec[]
  secrets: SecretValues
  /** For this run's other secrets, such as the Host's. It asks no source twice. */
  reader: SecretReader
  backup?: ResolvedSpec['backup']
  /** Each names its sandbox. A sandbox with an error has no resolved spec. */
  problems: Problem[]
}

export interface ResolveOptions {
  /** A watcher's, which outlasts one reading of the specs. */
  memory?: SecretMemory
  dryRun?: boolean
}

/** Fails only if the registry cannot be read. A fault in one spec is a problem in the result, and stops no other. */
export function resolveSpecs(
  context: RunContext,
  { sandboxes, elsewhere, ...specs }: Pick<Specs, 'sandboxes' | 'elsewhere'> & Partial<Specs>,
  env: NodeJS.ProcessEnv,
  { memory = new SecretMemory(), dryRun }: ResolveOptions = {},
): AsyncResult<ResolvedSpecs> {
  return context.deps.store.registry.read().map(async (records) => {
    const secrets = new Map<string, string>()
    const reader = secretReader(env, { memory, signal: context.signal })
    const run = { reader, memory, identity: context.identity, values: secrets, dryRun }
    const [{ backup, warnings }, all] = await Promise.all([
      resolveBackup(context, specs, records, run),
      Promise.all(sandboxes.map(async (loaded) => ({ loaded, read: await sandboxSecrets(loaded, run) }))),
    ])
    const resolvedSpecs: ResolvedSpec[] = []
    const problems: Problem[] = []
    for (const { loaded, read } of all) {
      const name = currentName(loaded.name, loaded.spec.renamedFrom, records)
      const made = await resolveSpec(context, { ...loaded, storedAs: name }, records.get(name), read, secrets)
      if (made.isOk()) resolvedSpecs.push({ ...underName(made.value.resolvedSpec, name), backup })
      problems.push(
        ...(made.isOk() ? [...made.value.problems, ...warnings] : [made.error]).map((each) => ({
          ...each,
          sandbox: loaded.name,
        })),
      )
    }
    for (const { name, host, source, commit } of elsewhere) {
      const record = records.get(name)
      if (record?.source.id !== source.id) continue
      const revisions = await context.deps.store.of(name).revisions(record)
      if (revisions.isErr()) problems.push({ ...revisions.error, sandbox: name })
      const desired = revisions.unwrapOr(undefined)?.target
      const { labels, replace, protect, paused, target: revision } = record
      const lifecycle = { labels, replace, protect, source, commit, backup, paused: paused.spec, running: false }
      if (desired) resolvedSpecs.push({ ...lifecycle, desired, revision, movedTo: host })
    }
    return {
      resolvedSpecs: refuseSharedTokens(resolvedSpecs, records),
      secrets,
      reader,
      backup,
      problems: distinct(problems),
    }
  })
}

async function resolveSpec(
  context: RunContext,
  loaded: LoadedSpec & { storedAs: string },
  record: SandboxRecord | undefined,
  read: SandboxSecrets,
  secrets: SecretValues,
): Promise<Result<{ resolvedSpec: ResolvedSpec; problems: Problem[] }, Problem>> {
  const { spec, labels, source, commit } = loaded
  const revisions = record ? await context.deps.store.of(loaded.storedAs).revisions(record) : ok(undefined)
  if (revisions.isErr()) return err(revisions.error)
  const { target, applied } = revisions.value ?? {}
  const secret = (from: SecretReference): Secret => read.secretOf(from, target)
  // Between a delete and the next create, only the last working spec has the version.
  const created = record?.sandbox ?? applied
  const createdVersion = created?.shape.agent === spec.agent ? created.image.version : undefined
  // A move has not happened until the new sandbox works.
  const place = (record?.carry && applied?.place) ?? record?.place
  const location = await locationOf(context, loaded, place)
  if (location.isErr()) return err(location.error)
  const specContext = { place: location.value, secret, createdVersion }
  const desired = keepingRevision(loaded, specContext, [target, applied])
  const key = desired.serverKey && secrets.get(desired.serverKey.digest)
  const weak =
    key !== undefined && !new RegExp(`^[!-~]{${MIN_SERVER_KEY},}$`).test(key)
      ? problem(
          'secret.weak',
          `the server key needs ${MIN_SERVER_KEY} or more printable ASCII characters`,
          'Make one with: openssl rand -hex 32',
        )
      : undefined
  const revision = getRevisionName(desired, record, revisions.value)
  // A refusal would roll back a change that is under way, and a source that fails must change nothing.
  const isUnderWay = record?.target === revision && record.applied?.revision !== revision
  const failure = isUnderWay ? undefined : read.problems.find(isError)
  const problems = read.problems
    .filter(({ message }) => message !== failure?.message)
    .map((each): Problem => ({ ...each, severity: 'warning' }))
  const { running = true, paused = false, replace = 'manual', protect = false } = spec
  return ok({
    resolvedSpec: {
      desired,
      revision,
      running,
      paused,
      replace,
      protect,
      labels,
      source,
      commit,
      renamedFrom: spec.renamedFrom,
      verify: spec.verify,
      imageRegistry: loaded.host.imageRegistry,
      refusal: failure ?? weak,
    },
    problems,
  })
}

/** A sandbox stays where it was created, whichever gateway the user selects later. */
function locationOf(
  { deps }: RunContext,
  { spec, host }: LoadedSpec,
  current: Location | undefined,
): AsyncResult<Location> {
  if (host.runtime === 'local') return okAsync({ runtime: 'local', gateway: '', workspace: '' })
  const recorded = current?.runtime === 'openshell' ? current : undefined
  return locationAt(deps, { ...recorded, ...host.openshell, ...spec.openshell })
}
