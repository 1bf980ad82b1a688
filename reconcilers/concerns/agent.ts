import { err, ok } from 'neverthrow'
import { paceMs, REQUESTED, spentBudget } from '../compare/budget.ts'
import { configDrift, fileDrift, overriddenVariables, unusableFolders } from '../compare/drift.ts'
import { exitOf, memoryKill, nameOf } from '../compare/exits.ts'
import { processesOf } from '../compare/launch.ts'
import { problem, type Problem } from '../model/problem.ts'
import type { SandboxRecord } from '../model/record.ts'
import { requireKnown, ifPresent } from '../model/observation.ts'
import type { Step } from '../model/step.ts'
import type { GuestState } from '../model/observed.ts'
import { getOwn } from '../model/values.ts'
import { diagnose, type RestartReason } from './diagnose.ts'
import { isPlanned, propose, report, type Context, type ReconcilerResult } from './reconciler.ts'

/** The processes that must be started or restarted, each with its reason. `api` comes first. */
export function restartReasons(context: Context): (RestartReason & { process: string; port: number })[] {
  return processesOf(context.target)
    .map(([process, port]) => {
      const need = diagnose(context, process)
      return need && { ...need, process, port }
    })
    .filter((need) => need !== undefined)
}

/** Processes that heal together spend the budget once, and as a fault if one of them had a fault. */
const countedOf = <T extends RestartReason>(needs: T[]): T | undefined =>
  needs.find(({ heal }) => heal && heal !== REQUESTED) ?? needs.find(({ heal }) => heal)

export function folderProblem(folders: NonNullable<GuestState['unusable']>, uid: number | undefined): Problem {
  const faults = folders.map(({ path, is }) =>
    is === 'missing' ? `the image has no folder ${path}` : `uid ${uid} cannot write to ${path}`,
  )
  const next = `Add to the Dockerfile, before USER: RUN install -d -m 0777 ${folders.map(({ path }) => path).join(' ')}`
  return problem('image.folder', faults.join(', and '), next)
}

/** Whatever would make a launch fail is found here, while the running agent is still untouched. */
export function launchable(context: Context): ReconcilerResult {
  return requireKnown(context.view.inside).andThen((inside) => {
    if (inside?.privileged) {
      const next = 'Give the image a non-root USER, or set process.run_as_user in the policy.'
      return err(
        problem('agent.root', 'exec runs as root in this sandbox, and sandkeeper never starts an agent as root', next),
      )
    }
    if (restartReasons(context).length === 0) return propose()
    const folders = unusableFolders(context.view)
    if (folders.length > 0) return err(folderProblem(folders, inside?.uid))
    if (inside?.historyRefused) {
      const next = `Remove the file with: sandkeeper exec ${context.target.desired.name}`
      return err(problem('history.refused', `the history file cannot be repaired: ${inside.historyRefused}`, next))
    }
    const [program] = inside?.missingPrograms ?? []
    if (!program) return propose()
    const next = context.view.capabilities.isolates
      ? 'Use an image that has the program.'
      : 'Install the program, and put it on PATH.'
    return err(problem('agent.missing-program', `the sandbox has no program "${program}"`, next))
  })
}

/** Stalls a sandbox that has used up its automatic restarts, and clears a stall that no longer applies. */
export function budget(context: Context): ReconcilerResult {
  const { target, view, mode } = context
  const { name } = target.desired
  const { stalled } = view.record
  const inside = ifPresent(view.inside)
  const needs = restartReasons(context)

  if (stalled) {
    // Earlier reconcilers raised no error, so any stall that is not about healing is over.
    const well =
      !stalled.code.startsWith('heal.') || (needs.length === 0 && !inside?.stray && stalled.code !== 'heal.allowlist')
    const asked = mode.restart || mode.rollback || mode.restore || isPlanned(context, 'sandbox.create')
    if (!well && !asked) return report(stalledProblem(name, view.record, stalled))
    return propose({ kind: 'heal.clear', reason: well ? 'the cause of the stall is gone' : 'this run tries again' })
  }
  const cause = countedOf(needs)?.heal ?? (inside?.stray && 'stray')
  const outOfReach = inside?.stray && inside.stray.uid !== inside.uid && !view.root
  const spent = outOfReach
    ? { code: 'heal.no-root', message: `the agent was started by uid ${inside.stray?.uid}, and only root can stop it` }
    : cause && (findFatalExit(context) ?? spentBudget(view.record, cause, view.now))
  if (!spent) return propose()
  const kill = memoryKill(target.desired, view, Object.keys(target.ports))
  const stall = kill ? { ...spent, message: `${spent.message}; the last time, ${kill}` } : spent
  return ok({
    steps: [{ kind: 'heal.stall', ...stall, reason: stall.message }],
    problems: [stalledProblem(name, view.record, stall)],
  })
}

/** The stall for a process that rejected its configuration, unless this plan repairs that configuration. */
function findFatalExit({ target: { desired, ports }, view }: Context): SandboxRecord['stalled'] {
  const inside = ifPresent(view.inside)
  // After a resume, which clears both, the process is launched once more: its configuration may have been corrected.
  const wasLaunched = view.record.failedStarts > 0 || view.record.heals.length > 0
  if (!inside || inside.misowned || !wasLaunched) return undefined
  const drift = [configDrift, fileDrift, overriddenVariables].flatMap<unknown>((find) => find(desired, inside))
  for (const process of drift.length === 0 ? Object.keys(ports) : []) {
    const status = exitOf(view, process)?.status
    if (status === undefined || !getOwn(desired.manifest.processes, process)?.fatalStatuses?.includes(status)) continue
    const message = `${nameOf(process)} exited with status ${status}, which means that its configuration is invalid`
    return { code: 'heal.config', message }
  }
  return undefined
}

export const stalledProblem = (
  name: string,
  { place }: SandboxRecord,
  { code, message }: NonNullable<SandboxRecord['stalled']>,
): Problem =>
  problem(
    code,
    `Stalled: ${message}`,
    code === 'gateway.login'
      ? `Run: openshell gateway login ${place.gateway}`
      : `See "sandkeeper logs ${name}", fix the cause, and run "sandkeeper resume ${name}".`,
  )

export function stopAgent(context: Context): ReconcilerResult {
  const { target, view, mode } = context
  if (view.record.stalled) return propose()
  const inside = ifPresent(view.inside)
  const needs = restartReasons(context)
  const steps: Step[] = []

  if (needs.some(({ process }) => process === 'api')) {
    // A spec change stays one start below the agent's limit, so that a rollback can start it without waiting.
    const needed = inside?.processes.api && !mode.rollback && target.revision !== view.record.applied?.revision ? 2 : 1
    const seconds = Math.ceil(paceMs(target.desired.manifest, view.record.starts, needed, view.now) / 1000)
    if (seconds > 0) steps.push({ kind: 'agent.pace', seconds, reason: 'the agent limits how often it starts' })
  }
  for (const process of Object.keys(inside?.processes ?? {}).sort()) {
    const need =
      process in target.ports
        ? needs.find((each) => each.process === process)
        : { reason: `ports.${process} was removed from the spec` }
    if (need) steps.push({ kind: 'agent.stop', process, reason: need.reason })
  }
  if (inside?.stray)
    steps.push({ kind: 'agent.evict', reason: `an unmanaged agent process runs as uid ${inside.stray.uid}` })
  return propose(...steps)
}

export function startAgent(context: Context): ReconcilerResult {
  const { target, view } = context
  if (view.record.stalled) return propose()
  const needs = restartReasons(context)
  const counted = countedOf(needs)
  const steps = processesOf(target).flatMap(([process]): Step[] => {
    const need = needs.find((each) => each.process === process)
    if (need) return [{ kind: 'agent.start', ...need, heal: need === counted ? need.heal : undefined }]
    const starting = ifPresent(view.inside)?.processes[process]?.health === 'starting'
    return starting
      ? [{ kind: 'agent.await', process, reason: `${nameOf(process)} is still starting, within heal.startup` }]
      : []
  })
  return propose(...steps)
}
