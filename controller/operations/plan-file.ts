// A plan that was saved for review. It holds no spec and no secret: `apply` plans again, and compares.
import { readFileSync } from 'node:fs'
import { resolve } from 'node:path'
import { type Static, Type } from 'typebox'
import type { Result } from 'neverthrow'
import { revisionOf, type Secret, lifecycleOf, type ResolvedSpec } from '../../reconcilers/model/desired.ts'
import { emptyPlan, type Plan } from '../../reconcilers/planner/pipeline.ts'
import { problem, type Problem } from '../../reconcilers/model/problem.ts'
import { ifPresent } from '../../reconcilers/model/observation.ts'
import { titleOf } from '../../reconcilers/steps/rules.ts'
import type { Step } from '../../reconcilers/model/step.ts'
import { digestOf, mapValues, getOwn, same, unique } from '../../reconcilers/model/values.ts'
import { type AsyncResult, tryAsync } from '../util/result.ts'
import { decodeText } from '../util/text.ts'
import { writeAtomically } from '../state/disk.ts'
import { decode, encode, FORMAT_VERSION } from '../util/format.ts'
import { planAsJson } from './documents/steps.ts'
import type { PlanOptions, FleetPlan } from './prepare.ts'
import { pathsOf, signersFile, type SourceRequest } from '../sources/spec-source.ts'

const Names = Type.Optional(Type.Array(Type.String()))
const Text = Type.Optional(Type.String())
const Flag = Type.Optional(Type.Boolean())
const Reviewed = Type.Object({
  /** A digest of its spec and of all that the spec names, apart from the values of secrets. */
  spec: Text,
  /** The sandbox's id, and the revision that the registry had accepted. */
  id: Text,
  revision: Text,
  steps: Type.Array(Type.String()),
  /** Some of the steps wait for their turn in a rollout. */
  staged: Flag,
})
const PlanFile = Type.Object({
  kind: Type.Literal('Plan'),
  /** The folder that `paths` started from. */
  folder: Type.String(),
  paths: Type.Array(Type.String()),
  options: Type.Object({
    ...{ host: Text, git: Text, ref: Text, path: Text, allow: Names, allowedSigners: Text },
    ...{ name: Names, selector: Names, takeOver: Flag, allowReplace: Flag, prune: Flag },
    ...{ recover: Flag, startFresh: Flag },
  }),
  sources: Type.Array(Type.String()),
  /** A digest of the Host's `rollout`, and of whether it was halted. */
  rollout: Text,
  sandboxes: Type.Record(Type.String(), Reviewed),
})
export type PlanFile = Static<typeof PlanFile>
type Reviewed = Static<typeof Reviewed>

/** What `apply` needs to repeat the request and to compare the result, with the steps for a reviewer. */
export function planFileOf(prepared: FleetPlan, given: PlanOptions & SourceRequest): PlanFile {
  const { paths: args = [], git, ref, path, allow, name, selector, takeOver, allowReplace, prune } = given
  const { specs, plans, pass } = prepared
  const plan = {
    version: FORMAT_VERSION,
    kind: 'Plan' as const,
    commit: pass.selected[0]?.commit,
    folder: resolve(),
    paths: git ? args : pathsOf(args),
    options: {
      host: specs.hostIsNamed ? specs.hostName : undefined,
      git,
      ref,
      path,
      allow,
      allowedSigners: signersFile(given.allowedSigners),
      name,
      selector,
      takeOver,
      allowReplace,
      prune,
      recover: given.recover,
      startFresh: given.startFresh,
    },
    sources: specs.sources,
    sandboxes: reviewedOf(prepared),
    rollout: rolloutDigest(prepared),
    steps: planAsJson(plans, prepared.staged.rollout),
  }
  return plan
}

/** Writes the plan atomically. */
export function savePlan(file: string, plan: PlanFile): AsyncResult<void> {
  return tryAsync('plan.io', `could not write ${file}`, () => writeAtomically(resolve(file), encode(plan)))
}

/** Fails unless the file holds a plan in a format that this release knows. */
export function readPlan(file: string): AsyncResult<PlanFile> {
  const next = `Save one with: sandkeeper reconcile --dry-run --out ${file}`
  return tryAsync('plan.io', `could not read ${file}`, () => decodeText(readFileSync(file)), next).andThen((text) =>
    decode(PlanFile, text, file).mapErr((why) =>
      why.code === 'state.newer' ? why : problem('plan.invalid', `${file} is not a saved plan`, next),
    ),
  )
}

/** Fails unless the value, which a program may have stored, is a plan in a format that this release knows. */
export const checkPlan = (value: unknown): Result<PlanFile, Problem> =>
  decode(PlanFile, JSON.stringify(value ?? null), 'the plan').mapErr((why) =>
    why.code === 'state.newer'
      ? why
      : problem('plan.invalid', 'the value is not a plan', 'Pass the "plan" field of the result of plan().'),
  )

/** Reports, for each sandbox, what has changed since the plan was saved. */
export function staleness(saved: PlanFile, prepared: FleetPlan): Problem[] {
  const current = reviewedOf(prepared)
  const problems: Problem[] = unique([...Object.keys(saved.sandboxes), ...Object.keys(current)]).flatMap((sandbox) =>
    movements(getOwn(saved.sandboxes, sandbox), getOwn(current, sandbox)).map((what) => ({ ...stale(what), sandbox })),
  )
  if (saved.rollout !== rolloutDigest(prepared))
    problems.push(stale("the Host's rollout has changed, halted or resumed"))
  if (same(saved.sources, prepared.specs.sources)) return problems
  return [
    stale(`it was made from ${saved.sources.join(', ')}, and the specs here are ${prepared.specs.sources.join(', ')}`),
  ]
}

/** Refuses a plan made under the sandbox's lock if it differs from the reviewed steps. */
export function heldToPlan(saved: PlanFile, plan: Plan): Plan {
  const { steps: reviewed = [], staged } = getOwn(saved.sandboxes, plan.name) ?? {}
  // Its restart was reviewed, and whether that takes a stop depends on how the agent has fared until its turn.
  const steps = plan.steps.filter(({ kind }) => !staged || kind !== 'agent.stop')
  const added = outlineOf({ ...plan, steps, deferred: undefined }).filter((step) => !reviewed.includes(step))
  return added.length > 0 ? emptyPlan(plan.name, stale(`it would now also ${added.join('; ')}`)) : plan
}

const rolloutDigest = ({ pass, staged }: FleetPlan): string | undefined =>
  pass.rollout?.settings && digestOf([pass.rollout.settings, staged.rollout?.halt !== undefined])

const stale = (what: string): Problem =>
  problem('plan.stale', `the plan is stale: ${what}`, 'Save a new plan, and review it.')

function movements(before: Reviewed | undefined, now: Reviewed | undefined): string[] {
  if (!before || !now) return [before ? 'it is no longer among the specs' : 'it has joined the specs']
  const only = (a: string[], b: string[]): string => a.filter((step) => !b.includes(step)).join('; ')
  const [added, dropped] = [only(now.steps, before.steps), only(before.steps, now.steps)]
  return [
    before.spec !== now.spec && 'its spec has changed',
    before.revision !== now.revision && 'another run has applied a spec to it',
    before.id !== now.id && (now.id ? 'its sandbox has been created since' : 'its sandbox is gone, or cannot be seen'),
    added && `it would now also ${added}`,
    dropped && `it would no longer ${dropped}`,
  ].flatMap((what) => what || [])
}

function reviewedOf({ plans, planned }: FleetPlan): Record<string, Reviewed> {
  const byName = new Map(planned.map((each) => [each.plan.name, each]))
  return Object.fromEntries(
    plans.map((plan) => {
      const { resolvedSpec, view } = byName.get(plan.name) ?? {}
      const id = view && ifPresent(view.sandbox)?.id
      return [
        plan.name,
        {
          spec: resolvedSpec && fingerprintOf(resolvedSpec),
          id,
          revision: view?.record.target || undefined,
          steps: outlineOf(plan),
          staged: plan.deferred && true,
        },
      ]
    }),
  )
}

/** The job that plans may lack the secrets, and has its own checkout. */
function fingerprintOf(resolvedSpec: ResolvedSpec): string {
  const { desired } = resolvedSpec
  const { source, commit, backup, ...terms } = lifecycleOf(resolvedSpec)
  const blank = ({ reference }: Secret): Secret => ({ reference, digest: '' })
  const credentials = desired.credentials.map((each) => ({ ...each, secret: blank(each.secret) }))
  const serverKey = desired.serverKey && blank(desired.serverKey)
  const blankIfSecret = (each: Secret | string): Secret | string => (typeof each === 'string' ? each : blank(each))
  const settings = backup && { ...backup, password: blank(backup.password), env: mapValues(backup.env, blankIfSecret) }
  return digestOf([
    { ...terms, ...(settings && { backup: settings }) },
    revisionOf({ ...desired, serverKey, credentials, secretEnv: mapValues(desired.secretEnv, blank) }),
  ])
}

/** Waiting, a baseline, and scheduled snapshots and backups, come and go with the clock, and change nothing that was reviewed. */
const isTimed = (step: Step): boolean =>
  ['agent.pace', 'agent.await', 'agent.baseline', 'credentials.await'].includes(step.kind) ||
  ((step.kind === 'snapshot.create' || step.kind === 'backup.create') && step.occasion === 'scheduled')

/** A delete ends the agent in any case, and plans that earlier releases saved have no step for that. */
const outlineOf = ({ steps, deferred = [], purpose }: Plan): string[] =>
  [...steps, ...deferred]
    .filter((step) => !isTimed(step) && !(purpose === 'destroy' && step.kind === 'agent.stop'))
    .map((step) => {
      const subjects =
        step.kind === 'ports.reserve' ? Object.values(step.ports) : (step.changes ?? []).map(({ what }) => what)
      return `${titleOf(step)}${subjects.length > 0 ? ` (${subjects.join(', ')})` : ''}`
    })
