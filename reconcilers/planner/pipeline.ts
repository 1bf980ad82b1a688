// The order of the reconcilers, and how their proposals become one plan.
import { err, ok, type Result } from 'neverthrow'
import { acceptance, commit, commitUnlessPortsMove } from '../concerns/acceptance.ts'
import { adoptable, adoption, supervision } from '../concerns/adoption.ts'
import { budget, launchable, startAgent, stopAgent } from '../concerns/agent.ts'
import { attach, attachBound, detach } from '../concerns/attachments.ts'
import { backupBeforeStop, backupSchedule, backupSettings, backupToRestore } from '../concerns/backups.ts'
import { credentials, profiles, settle, unusedCredentials } from '../concerns/credentials.ts'
import { configuration, dotenv, files } from '../concerns/files.ts'
import { forwards, restoreForwards } from '../concerns/forwards.ts'
import { admit, beginHandover, claim, handOver, takeOver } from '../concerns/handover.ts'
import { immutableFields, ownership } from '../concerns/identity.ts'
import { image } from '../concerns/image.ts'
import { marker } from '../concerns/marker.ts'
import { atDestination, leftBehind, move, vacancy } from '../concerns/move.ts'
import { mounts } from '../concerns/mounts.ts'
import { oldImage } from '../concerns/old-image.ts'
import { layout, lockable, lockConfig, unlockConfig } from '../concerns/permissions.ts'
import { checkPlaintextCredentials } from '../concerns/plaintext.ts'
import { stabilizePlaceholders } from '../concerns/placeholders.ts'
import { policy } from '../concerns/policy.ts'
import { ports } from '../concerns/ports.ts'
import { checkPolicyAccepted, planCreateCheck } from '../concerns/preflight.ts'
import type { Context, PlanFlags, Proposal, Reconciler, PlanError } from '../concerns/reconciler.ts'
import { recover } from '../concerns/recover.ts'
import { freeName, rename, tidyRename } from '../concerns/rename.ts'
import { approveReplace, discard, replacement, unknownCopy, workspace } from '../concerns/replace.ts'
import { existence, phase, stop, start } from '../concerns/sandbox.ts'
import { restoration, schedule, startingPoint } from '../concerns/snapshots.ts'
import { discardStopCopy, saveStopCopy } from '../concerns/stop-copy.ts'
import { supported } from '../concerns/supported.ts'
import { approveTakeOver, cancelTakeOver, copyOriginal, originalStopped } from '../concerns/take-over.ts'
import { checkUpgrade } from '../concerns/upgrade.ts'
import { baseline, verification } from '../concerns/verification.ts'
import type { Target } from '../model/desired.ts'
import { distinct, type Problem } from '../model/problem.ts'
import { newNameOf } from '../model/rename.ts'
import { advance } from '../steps/rules.ts'
import type { Step } from '../model/step.ts'
import { isReachable, type Journal, type ObservedState } from '../model/observed.ts'

export interface Plan {
  name: string
  purpose: Journal['purpose']
  /** Absent only where there are no steps. */
  target?: Target
  steps: Step[]
  /** A step that is shown, but will not run. */
  blocked?: Step
  /** The steps of a change that waits for its turn in a rollout. `steps` meanwhile maintain the last working spec. */
  deferred?: Step[]
  problems: Problem[]
}

const TO_PREPARE = [
  tidyRename('early'),
  freeName,
  vacancy,
  atDestination(supported),
  checkPolicyAccepted,
  atDestination(checkPlaintextCredentials),
  admit,
  acceptance,
  backupSettings,
  ports,
  atDestination(mounts),
  atDestination(image),
  baseline,
  atDestination(credentials),
  atDestination(profiles('unattached')),
  atDestination(planCreateCheck),
]
const TO_CLEAR = [
  unknownCopy,
  ownership,
  originalStopped,
  immutableFields,
  recover,
  checkUpgrade,
  approveReplace,
  phase,
  ...TO_PREPARE,
  startingPoint,
  beginHandover,
  replacement,
]
const TO_TAKE_OVER = [unknownCopy, immutableFields, approveTakeOver, ...TO_PREPARE, copyOriginal]
const TO_EXIST = [
  rename,
  tidyRename('early'),
  move,
  existence,
  lockable,
  start,
  discardStopCopy,
  workspace,
  takeOver,
  backupToRestore,
  restoration,
  claim,
  handOver,
  backupBeforeStop,
  saveStopCopy,
  stop,
]
const TO_CONNECT = [launchable, detach, attachBound, policy, attach, settle]
const TO_SERVE = [
  budget,
  stopAgent,
  stabilizePlaceholders,
  layout,
  marker,
  unlockConfig,
  configuration,
  files,
  dotenv,
  lockConfig,
  startAgent,
]
const TO_FINISH = [
  restoreForwards,
  verification,
  commitUnlessPortsMove,
  forwards,
  commit,
  unusedCredentials,
  discard,
  tidyRename('late'),
  backupSchedule,
  schedule,
  profiles('attached'),
  oldImage,
  leftBehind,
]

const TO_ADOPT = [adoptable, immutableFields, acceptance, backupSettings, cancelTakeOver, adoption, ports, supervision]

function reconcilersFor(target: Target, view: ObservedState): Reconciler[] {
  const { running, desired } = target
  if (desired.adopt) {
    const toServe = running && isReachable(view) ? [forwards, commit, backupSchedule, schedule] : [commit]
    return [...TO_ADOPT, ...toServe, tidyRename('late'), leftBehind]
  }
  const toExist = [...(view.record.adopted && newNameOf(target) ? TO_TAKE_OVER : TO_CLEAR), ...TO_EXIST]
  return running ? [...toExist, ...TO_CONNECT, ...TO_SERVE, ...TO_FINISH] : toExist
}

/** Each reconciler sees the sandbox as the steps so far will have left it. */
export function runReconcilers(
  target: Target,
  observed: ObservedState,
  mode: PlanFlags,
  reconcilers = reconcilersFor(target, observed),
): Result<Proposal & { target: Target }, PlanError> {
  const context: Context = { target, view: { ...observed }, observed, steps: [], mode }
  const problems: Problem[] = []
  for (const reconcile of reconcilers) {
    const outcome = reconcile(context)
    if (outcome.isErr()) return err(outcome.error)
    for (const step of outcome.value.steps) {
      advance(context.view, step, target)
      context.steps.push(step)
    }
    if (outcome.value.problems) problems.push(...outcome.value.problems)
  }
  return ok({ target, steps: context.steps, problems })
}

export const emptyPlan = (name: string, ...problems: Problem[]): Plan => finish(name, { steps: [], problems })

/** Makes a plan of a proposal. Its problems name the sandbox, and none is repeated. */
export function finish(name: string, { problems = [], ...rest }: Proposal & Partial<Plan>): Plan {
  return {
    purpose: 'converge',
    ...rest,
    name,
    problems: distinct(problems.map((each) => ({ ...each, sandbox: name }))),
  }
}
