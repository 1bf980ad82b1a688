import { ok } from 'neverthrow'
import { processesOf } from '../compare/launch.ts'
import { problem, type Problem } from '../model/problem.ts'
import { ifPresent } from '../model/observation.ts'
import type { Step } from '../model/step.ts'
import { answersInside } from '../model/observed.ts'
import { same } from '../model/values.ts'
import { type Context, isPlanned, propose, type ReconcilerResult, report } from './reconciler.ts'
import { verification } from './verification.ts'

export function forwards({ target, view, observed, steps: earlier }: Context): ReconcilerResult {
  if (view.forwards.is === 'unknown') return report(view.forwards.why)
  const { ours = [], foreignPorts = [] } = ifPresent(view.forwards) ?? {}
  const steps: Step[] = ours
    .filter(({ port }) => !Object.values(target.ports).includes(port))
    // An adopted sandbox may have forwards that its spec never named.
    .filter(({ port }) => !view.supervised || observed.record.served.includes(port))
    .map(({ port }) => ({ kind: 'forward.stop', port, reason: 'the sandbox no longer uses this port' }))
  const problems: Problem[] = []

  for (const [process, port] of processesOf(target)) {
    const bind = target.desired.ports[process]?.bind ?? '127.0.0.1'
    if (earlier.some((step) => step.kind === 'forward.start' && step.port === port)) continue
    const current = ours.find((forward) => forward.port === port)
    const start = (reason: string, before?: string): Step => {
      return {
        kind: 'forward.start',
        process,
        port,
        bind,
        reason,
        changes: [{ what: process, before, after: `${bind}:${port}` }],
      }
    }
    // A tunnel that does not answer is at fault only if the process answers inside the sandbox.
    const broken = current && !current.answers && answersInside(observed, port)
    const leadsSomewhere = observed.supervised
      ? process === 'api' || answersInside(observed, port) || observed.supervised.inside.is === 'unknown'
      : ifPresent(observed.inside)?.processes[process] ||
        earlier.some((step) => step.kind === 'agent.start' && step.process === process) ||
        view.inside.is === 'unknown'
    if (current && current.bind !== bind) {
      const reason = 'the bind address changed'
      steps.push({ kind: 'forward.stop', port, reason }, start(reason, `${current.bind}:${port}`))
    } else if (broken) {
      const reason = 'the agent answers inside the sandbox, but not through the forward'
      steps.push({ kind: 'forward.stop', port, reason }, start(reason))
    } else if (!current && foreignPorts.includes(port)) problems.push(conflict(port))
    else if (!current && leadsSomewhere) {
      steps.push(
        start(view.record.served.includes(port) || view.supervised ? 'the forward is gone' : 'the port is new'),
      )
    }
  }
  return ok({ steps, problems })
}

/** Brings back the forwards of an agent that this plan launches, so that it serves while `verify` runs. */
export function restoreForwards(context: Context): ReconcilerResult {
  const { target, view } = context
  const { applied } = view.revisions
  const keepsPorts = same(view.record.applied?.ports, target.ports) && same(applied?.ports, target.desired.ports)
  const isVerified = verification(context).unwrapOr(undefined)?.steps.length
  if (!keepsPorts || !isVerified || !isPlanned(context, 'agent.start')) return propose()
  // `forwards` runs again after the commit, and reports the problems then.
  return forwards(context).map(({ steps }) => ({
    steps: steps.every(({ kind }) => kind === 'forward.start') ? steps : [],
  }))
}

export const conflict = (port: number): Problem =>
  problem(
    'forward.conflict',
    `port ${port} is held by a listener that is not this sandbox's forward`,
    `Find the listener with "lsof -i :${port}" and stop it, or pin another port.`,
  )
