// Records what keeps the specs from being applied, so that `status`, the events, the metrics and the alerts can tell.
import { ok, safeTry } from 'neverthrow'
import { WAITING } from '../../reconcilers/concerns/arrival.ts'
import type { ResolvedSpec } from '../../reconcilers/model/desired.ts'
import { distinct, isError, type Problem } from '../../reconcilers/model/problem.ts'
import type { SandboxRecord } from '../../reconcilers/model/record.ts'
import { declaredName } from '../../reconcilers/model/rename.ts'
import { compare, same } from '../../reconcilers/model/values.ts'
import { rolloutRevision } from '../../reconcilers/fleet/rollout-members.ts'
import { shortCommit } from '../sources/git/commit.ts'
import type { Specs } from '../sources/specs/load.ts'
import { withLock } from '../state/disk.ts'
import { recordEvent } from '../state/events.ts'
import { type Failure, readSyncFile, type Sync, writeSyncFile } from '../state/sync.ts'
import type { AsyncResult } from '../util/result.ts'
import type { ApplyResult } from './apply/reconcile.ts'
import type { Dependencies } from './dependencies.ts'

const MAX_LOAD_FAILURES = 20

type Finding = Omit<Failure, 'since'>

/** The failure with its commit, as one statement. */
export function describeFailure({ sandbox, commit, message, code }: Finding): string {
  if (code === 'git.unreachable') return message
  const subject = sandbox
    ? `its spec${commit ? ` of commit ${shortCommit(commit)}` : ''}`
    : commit && `commit ${shortCommit(commit)}`
  return `${subject ? `${subject} is` : 'the specs are'} not applied: ${message}`
}

/** The commit that the specs in use were read at. */
export const commitOf = ({ pull, sandboxes }: Specs): string | undefined => (pull ? pull.commit : sandboxes[0]?.commit)

/** Records a reading of the specs, whose errors are in `problems`. */
export function noteLoad(deps: Dependencies, specs: Specs, problems: Problem[]): AsyncResult<void> {
  const [source] = specs.sources
  const errors = distinct(problems.filter(isError))
  const commit = commitOf(specs)
  const commitFor = (why: Problem): string | undefined =>
    specs.pull && (specs.sourceProblems.includes(why) || !commit) ? specs.pull.refused : commit
  const found = errors
    .slice(0, MAX_LOAD_FAILURES)
    .map((why): Finding => ({ ...causeOf(why), source: source ?? '', commit: commitFor(why) }))
  const declared = new Set([...specs.sandboxes, ...specs.elsewhere].map(({ name }) => name))
  const isWhole = !specs.problems.some(isError)
  const isOver = (failure: Failure): boolean =>
    failure.sandbox === undefined
      ? specs.sources.includes(failure.source)
      : isWhole && specs.complete.some(({ id }) => id === failure.source) && !declared.has(failure.sandbox)

  return update(deps, found, isOver, (sources) => {
    if (!source || (!specs.pull && !commit)) return sources.filter((each) => each.source !== source || !isWhole)
    const earlier = sources.find((each) => each.source === source)
    const entry = { source, commit: isWhole ? commit : earlier?.commit, mirror: specs.pull?.mirror }
    return earlier ? sources.map((each) => (each === earlier ? entry : each)) : [...sources, entry]
  })
}

/** Records, for each of the sandboxes that had a pass, why its spec is not applied, or that it is. */
export function noteOutcomes(deps: Dependencies, specs: ResolvedSpec[], outcomes: ApplyResult[]): AsyncResult<void> {
  const byName = new Map(outcomes.map((outcome) => [outcome.name, outcome]))
  const judged = new Set<string>()
  const found = specs.flatMap((spec): Finding[] => {
    const sandbox = declaredName(spec.desired)
    const outcome = byName.get(sandbox) ?? byName.get(spec.desired.name)
    if (!outcome || outcome.problems.some(({ code }) => code === 'run.interrupted')) return []
    judged.add(sandbox)
    const why = getSpecFailure(spec, outcome)
    if (!why) return []
    // The advice after a failed step can quote the agent's log, which is never stored.
    const next = outcome.plan || why.code === 'spec.stalled' ? why.next : `See "sandkeeper events ${sandbox}".`
    return [{ ...causeOf(why), next, source: spec.source.id, sandbox, commit: spec.commit }]
  })
  return update(deps, found, ({ sandbox = '' }) => judged.has(sandbox))
}

/** The error of a pass that has kept `spec` from being applied, if there is one. */
export function getSpecFailure(spec: ResolvedSpec, outcome: ApplyResult): Problem | undefined {
  if (outcome.isDeferred || isApplied(spec, outcome.view?.record)) return undefined
  const errors = outcome.problems.filter((each) => isError(each) && each.code !== WAITING)
  return errors.find(({ code }) => code === 'spec.stalled') ?? errors[0]
}

/** Forgets the failures of sandboxes that have been destroyed. */
export const forgetFailures = (deps: Dependencies, names: string[]): AsyncResult<void> =>
  update(deps, [], ({ sandbox = '' }) => names.includes(sandbox))

function isApplied(spec: ResolvedSpec, record: SandboxRecord | undefined): boolean {
  const revision = spec.running ? record?.applied?.revision : record?.target
  return !spec.refusal && record?.running === spec.running && revision === rolloutRevision(spec)
}

function causeOf({ code, message, next, at }: Problem): Pick<Finding, 'code' | 'message' | 'next'> {
  return {
    code,
    message: at ? `${at.file}:${at.line}: ${message}` : message,
    next,
  }
}

/** Replaces the failures that are `over` with those `found`, and records an event for each difference. */
function update(
  { store: { disk }, clock }: Dependencies,
  found: Finding[],
  isOver: (failure: Failure) => boolean,
  editSources = (sources: Sync['sources']): Sync['sources'] => sources,
): AsyncResult<void> {
  const faultOf = ({ source, sandbox, code, commit }: Finding): string => `${sandbox ?? source} ${code} ${commit}`
  const bySubject = (failures: Failure[]): Map<string, Failure> =>
    new Map(failures.map((each) => [each.sandbox ?? each.source, each]))
  const updated = ({ sources, failures }: Sync): Sync => {
    const since = new Map(failures.map((each) => [faultOf(each), each.since]))
    const now = new Date(clock.now()).toISOString()
    const fresh = found.map((each) => ({ ...each, since: since.get(faultOf(each)) ?? now }))
    const order = ({ since, sandbox = '' }: Failure): string => `${since} ${sandbox}`
    const all = [...failures.filter((each) => !isOver(each)), ...fresh]
    return { sources: editSources(sources), failures: all.sort((a, b) => compare(order(a), order(b))) }
  }
  const write = (): AsyncResult<void> =>
    safeTry(async function* () {
      const before = yield* readSyncFile(disk)
      const after = updated(before)
      yield* writeSyncFile(disk, after)
      const tell = (kind: string, { sandbox = '', commit }: Failure, message: string): Promise<void> =>
        recordEvent(disk, clock.now(), { sandbox, kind, message, commit })
      const [known, failing] = [new Set(before.failures.map(faultOf)), bySubject(after.failures)]
      for (const each of after.failures)
        if (!known.has(faultOf(each))) await tell('sync.failed', each, describeFailure(each))
      for (const [subject, each] of bySubject(before.failures))
        if (!failing.has(subject)) await tell('sync.recovered', { ...each, commit: undefined }, recoveryOf(each))
      return ok()
    })
  return readSyncFile(disk).andThen((before) => (same(before, updated(before)) ? ok() : withLock(disk, 'sync', write)))
}

export const recoveryOf = ({ sandbox }: { sandbox?: string }): string =>
  sandbox ? 'nothing holds up its spec any more' : 'the specs load again'
