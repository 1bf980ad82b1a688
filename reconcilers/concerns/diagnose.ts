import type { RunningProcess } from '../../agents/shared/protocol.ts'
import { REQUESTED } from '../compare/budget.ts'
import { environmentChanges } from '../compare/changes.ts'
import { configDrift, overriddenVariables } from '../compare/drift.ts'
import { asksForRestart, describeExit, exitOf, nameOf } from '../compare/exits.ts'
import { hasStaleCredentials } from '../compare/credentials.ts'
import { hasRestartedSinceLaunch } from '../compare/host-faults.ts'
import { launchDigest } from '../compare/launch.ts'
import { ifPresent } from '../model/observation.ts'
import type { Change } from '../model/step.ts'
import { same } from '../model/values.ts'
import type { GuestState } from '../model/observed.ts'
import { isPlanned, type Context } from './reconciler.ts'
import { checkAskingForRestart } from '../compare/checks.ts'

export interface RestartReason {
  reason: string
  changes?: Change[]
  /** Set when no spec and no operator asked for this launch, so that it counts against the budget. */
  heal?: string
}

/** Why a process must be launched, or launched again. Undefined when it is as it should be. */
export function diagnose(context: Context, process: string): RestartReason | undefined {
  const { target, observed, mode } = context
  const inside = ifPresent(observed.inside)
  const running = inside?.processes[process]
  const emptied = isPlanned(context, 'sandbox.create') || isPlanned(context, 'snapshot.restore')
  const need = inside && running && !emptied ? staleness(context, process, running, inside) : absence(context, process)
  const asked =
    mode.restart ||
    mode.rollback ||
    mode.continued ||
    (!target.fallback && target.revision !== observed.record.target) ||
    !same(target.ports, observed.record.ports)
  return need && asked ? { ...need, heal: undefined } : need
}

function absence(context: Context, process: string): RestartReason {
  const { target, observed } = context
  if (isPlanned(context, 'sandbox.create')) return { reason: 'the sandbox is new' }
  if (isPlanned(context, 'snapshot.restore')) return { reason: 'the home folder was restored' }
  if (isPlanned(context, 'sandbox.start')) return { reason: 'the sandbox was stopped' }
  if (hasRestartedSinceLaunch(observed, process)) return { reason: 'the gateway has restarted the sandbox' }
  const exit = exitOf(observed, process)
  if (asksForRestart(target.desired, process, exit))
    return { reason: `${nameOf(process)} exited to be restarted`, heal: REQUESTED }
  if (exit?.outOfMemory)
    return { reason: `${nameOf(process)} ${describeExit(exit, target.desired, observed)}`, heal: 'memory' }
  return { reason: `${nameOf(process)} is not running`, heal: 'exited' }
}

function staleness(
  context: Context,
  process: string,
  running: RunningProcess,
  inside: GuestState,
): RestartReason | undefined {
  const { target, view, mode } = context
  const { desired } = target
  const port = target.ports[process]
  if (running.port !== port) {
    return {
      reason: `${nameOf(process)}'s port changed`,
      changes: [{ what: 'port', before: `${running.port}`, after: `${port}` }],
    }
  }
  if (running.digest !== launchDigest(target, view, process)) {
    if (target.revision === view.record.applied?.revision && !isPlanned(context, 'key.generate')) {
      const heal = desired.accessVariables.length > 0 ? 'allowlist' : 'drift'
      return { reason: `${nameOf(process)} runs with settings that differ from the spec`, heal }
    }
    return {
      reason: `${nameOf(process)}'s settings changed`,
      changes: environmentChanges(view.revisions.applied, desired),
    }
  }
  // A launch can miss a change that the gateway already shows. With no change pending, the placeholders then differ.
  const missed = !isPlanned(context, 'credentials.await') && !same(running.placeholders, inside.placeholders)
  if (missed || hasStaleCredentials(running, view)) return { reason: `${nameOf(process)}'s credentials changed` }
  const overridden = overriddenVariables(desired, inside)
  if (overridden.length > 0) {
    const heal = overridden.some((name) => desired.accessVariables.includes(name)) ? 'allowlist' : 'drift'
    return { reason: `${desired.manifest.envFile} overrides ${overridden.join(', ')}`, heal }
  }
  // An unreadable file may be correct. That is known only after its owner is repaired.
  const unread = inside.config.is === 'refused' && inside.misowned?.foreign
  if (!unread && configDrift(desired, inside).length > 0)
    return { reason: "the agent's configuration was edited", heal: 'drift' }
  if (running.health === 'failing') {
    return { reason: `${nameOf(process)} failed ${desired.heal.failures} health probes in a row`, heal: 'unhealthy' }
  }
  const check = process === 'api' ? checkAskingForRestart(desired, view.checks, view.record) : undefined
  if (check) return { reason: `${check} failed three times in a row`, heal: 'check' }
  return mode.restart ? { reason: 'you asked for a restart' } : undefined
}
