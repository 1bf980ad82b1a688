// A sandbox that something else created and runs. Nothing here changes what is in it, or its phase; take-over.ts stops it.
import { err, ok } from 'neverthrow'
import type { Allocation } from '../fleet/allocate.ts'
import type { Desired } from '../model/desired.ts'
import { problem, type Problem, warning } from '../model/problem.ts'
import { describeLocation } from '../model/record.ts'
import { requireKnown, ifPresent } from '../model/observation.ts'
import { answersInside, isReachable, type ObservedState } from '../model/observed.ts'
import { type Context, type ReconcilerResult, propose, report } from './reconciler.ts'
import { describePhase } from './sandbox.ts'

/** Refuses unless the sandbox is the very one that was adopted, or is there to be adopted. */
export function adoptable({ target, view }: Context): ReconcilerResult {
  const { name } = target.desired
  const { adopted, sandbox: made, carry, place } = view.record
  if (!adopted && (made?.id !== undefined || carry || ifPresent(view.sandbox)?.owner === 'us')) {
    return err(
      problem(
        'adopt.ours',
        'sandkeeper created this sandbox, so there is nothing to adopt',
        'Remove "adopt" from the spec.',
      ),
    )
  }
  return requireKnown(view.sandbox).andThen((sandbox) => {
    if (sandbox?.owner === 'adopted') return propose()
    if (sandbox) {
      const next = `To adopt the new one, run "sandkeeper destroy ${name}", which deletes nothing, and reconcile.`
      return err(problem('adopt.replaced', 'the adopted sandbox is gone, and another has taken its name', next))
    }
    const next = 'An adopted sandbox is never created. Check metadata.name and openshell.gateway, or remove the spec.'
    return err(problem('adopt.missing', `there is no such sandbox on ${describeLocation(place)}`, next))
  })
}

export const noLongerAdopted = (name: string): Problem =>
  problem(
    'adopt.kept',
    'the sandbox was adopted, and only a sandbox that sandkeeper created can be fully managed',
    `Set "adopt: true" again. To take the sandbox over with its data, give the spec a new name and "renamedFrom: ${name}".`,
  )

/** Discovers an adopted sandbox's ports: the pinned one, else the recorded one, else the one that is observed. */
export function portsOfAdopted({ name, ports }: Desired, view: ObservedState): Allocation {
  const { supervised, record } = view
  const found = Object.entries(ports).flatMap(([process, { pinned, range }]): [string, number][] => {
    const announced = process === 'api' ? supervised && ifPresent(supervised.inside)?.port : undefined
    const forwarded = (ifPresent(view.forwards)?.ours ?? []).filter(({ port }) => port >= range[0] && port <= range[1])
    const port =
      pinned ?? record.ports[process] ?? announced ?? (forwarded.length === 1 ? forwarded[0]?.port : undefined)
    return port ? [[process, port]] : []
  })
  const [, taken] = found.find(([, port]) => (supervised?.holders[port] ?? name) !== name) ?? []
  if (!taken) return ok(Object.fromEntries(found))
  const message = `port ${taken} is held by sandbox ${supervised?.holders[taken]}`
  return err(problem('ports.taken', message, 'Move one of the two sandboxes to another port.'))
}

/** Binds the sandbox by its id, and notes how its creator forwards it. */
export function adoption({ view }: Context): ReconcilerResult {
  const { adopted } = view.record
  const [forward] = ifPresent(view.forwards)?.ours ?? []
  const service = forward ? forward.service === true : (adopted ?? view.supervised)?.service === true
  const { endpoint } = forward ?? adopted ?? {}
  const isBack = adopted?.stopped && isReachable(view)
  if (isBack) return propose({ kind: 'sandbox.adopt', service, endpoint, reason: 'the sandbox is not taken over' })
  if (adopted?.service === service && adopted.endpoint === endpoint) return propose()
  return propose({
    kind: 'sandbox.adopt',
    service,
    endpoint,
    reason: adopted ? 'the sandbox is now forwarded with another command or endpoint' : 'the spec says adopt: true',
  })
}

/**
 * Reports faults that only the agent's own supervisor can fix, and refuses to forward a port that the agent does not
 * use.
 */
export function supervision({ target, view }: Context): ReconcilerResult {
  const { name, place } = target.desired
  const command = (verb: string): string => `openshell -g ${place.gateway} sandbox ${verb} ${name}`
  if (!target.running) {
    const next = `Set running: true, or stop the sandbox yourself, such as with: ${command('stop')}`
    return isReachable(view)
      ? report(warning('adopt.running', 'the spec says running: false, but an adopted sandbox is never stopped', next))
      : propose()
  }
  if (!isReachable(view)) {
    const next = `An adopted sandbox is never started or replaced. Start it yourself, such as with: ${command('start')}`
    return report(problem('adopt.not-running', describePhase(view), next))
  }
  const announced = view.supervised && ifPresent(view.supervised.inside)?.port
  const { api } = target.ports
  if (!api)
    return err(problem('adopt.no-port', 'no marker, relay or forward shows the API port', 'Set ports.api in the spec.'))
  if (announced && announced !== api) {
    return err(problem('adopt.port', `the agent uses port ${announced}, not ${api}`, `Set ports.api to ${announced}.`))
  }
  const silent = view.supervised?.inside.is === 'present' && !isAnswering(view, api)
  const next = 'The agent is adopted, so only its own supervisor can restart it.'
  return silent ? report(warning('adopt.unhealthy', `the agent does not answer on port ${api}`, next)) : propose()
}

/** An image without Node cannot be inspected, so an answer through the forward counts too. */
export const isAnswering = (view: ObservedState, port: number): boolean =>
  answersInside(view, port) ||
  ifPresent(view.forwards)?.ours.some((each) => each.port === port && each.answers) === true
