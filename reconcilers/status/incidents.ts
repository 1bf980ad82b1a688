// Groups the sandboxes that are down or wait for a person into incidents. Each gets one alert, and one more at its end.
import { type Static, Type } from 'typebox'
import { unique } from '../model/values.ts'
import type { Availability, Unavailable } from './availability.ts'

export const IncidentState = Type.Object({
  /** By sandbox: since when it has been unavailable, and since when for its current cause. */
  unavailable: Type.Record(
    Type.String(),
    Type.Object({ since: Type.Number(), cause: Type.String(), causeSince: Type.Number() }),
  ),
  /** The incidents whose alert has been delivered. */
  incidents: Type.Array(
    Type.Object({
      cause: Type.String(),
      since: Type.Number(),
      sandboxes: Type.Array(Type.String()),
      /** When one of its sandboxes last recovered. */
      progressAt: Type.Optional(Type.Number()),
    }),
  ),
})
export type IncidentState = Static<typeof IncidentState>

export interface Review {
  now: number
  /** The latest pass of each sandbox. One that is absent keeps its stored state, and causes no alert. */
  availability: ReadonlyMap<string, Availability>
  /** The registered sandboxes. */
  registered: ReadonlySet<string>
  /** How long each state must last before its alert. */
  delayMs: Record<Unavailable['is'], number>
}

export interface IncidentAlert {
  sandboxes: string[]
  message: string
  /** The state to store once the alert has been delivered. */
  state: IncidentState
}

const MAX_MESSAGE_LENGTH = 600

function getUnavailable({ availability }: Review, name: string): Unavailable | undefined {
  const found = availability.get(name)
  return found && 'cause' in found ? found : undefined
}

/** Applies the latest passes to `state`, as far as that needs no alert. */
export function trackAvailability(state: IncidentState, review: Review): IncidentState {
  const { now, availability, registered, delayMs } = review
  const before = new Map(Object.entries(state.unavailable))
  const unavailable = new Map([...before].filter(([name]) => registered.has(name) && !availability.has(name)))
  for (const name of availability.keys()) {
    const { cause } = getUnavailable(review, name) ?? {}
    const earlier = before.get(name)
    const causeSince = earlier?.cause === cause ? earlier?.causeSince : undefined
    if (cause) unavailable.set(name, { since: earlier?.since ?? now, cause, causeSince: causeSince ?? now })
  }

  // A sandbox passes through other causes while it heals, and a gateway starts its sandboxes one after another. So
  // a sandbox leaves its incident only for a cause that lasts while none of the others recovers.
  const hasLeft = (name: string, cause: string, progressAt = 0): boolean => {
    const current = getUnavailable(review, name)
    if (!current) return availability.get(name)?.is === 'reported'
    const changedAt = Math.max(unavailable.get(name)?.causeSince ?? now, progressAt)
    return current.cause !== cause && now - changedAt >= delayMs[current.is]
  }
  const listAffected = (cause: string): string[] =>
    [...availability.keys()].filter((name) => {
      const current = getUnavailable(review, name)
      return current?.isShared && current.cause === cause
    })
  const incidents = state.incidents
    .map(({ cause, since, sandboxes, progressAt: earlier }) => {
      const progressAt = sandboxes.some((name) => before.has(name) && !unavailable.has(name)) ? now : earlier
      const remaining = sandboxes.filter((name) => !hasLeft(name, cause, progressAt))
      return { cause, since, progressAt, sandboxes: unique([...remaining, ...listAffected(cause)]).sort() }
    })
    .filter(({ sandboxes }) => sandboxes.length > 0)
  return { unavailable: Object.fromEntries(unavailable), incidents }
}

/** Returns the next alert that is due in `state`, which must come from `trackAvailability`. */
export function getNextAlert(state: IncidentState, review: Review): IncidentAlert | undefined {
  return getOpeningAlert(state, review) ?? getClosingAlert(state, review)
}

function getOpeningAlert(state: IncidentState, review: Review): IncidentAlert | undefined {
  const { now, delayMs } = review
  const candidates = Object.entries(state.unavailable).flatMap(([name, { since }]) => {
    const current = getUnavailable(review, name)
    const isAlerted = state.incidents.some(({ sandboxes }) => sandboxes.includes(name))
    return current && !isAlerted ? [{ ...current, name, since }] : []
  })
  const due = candidates.find(({ is, since }) => now - since >= delayMs[is])
  if (!due) return undefined

  const { cause, since } = due
  const group = candidates.filter((each) => each.cause === cause && each.is === due.is)
  const sandboxes = group.map(({ name }) => name).sort()
  const summary = due.is === 'waiting' ? 'waiting for a person' : `not Ready for ${formatDuration(now - since)}`
  const example = group.every(({ message }) => message === due.message) ? '' : `for ${due.name}, `
  return {
    sandboxes,
    message: `${summary}: ${example}${due.message.slice(0, MAX_MESSAGE_LENGTH)}`,
    state: { ...state, incidents: [...state.incidents, { cause, since, sandboxes }] },
  }
}

function getClosingAlert(state: IncidentState, { now }: Review): IncidentAlert | undefined {
  const ended = state.incidents.find(
    ({ sandboxes }) => !sandboxes.some((name) => Object.hasOwn(state.unavailable, name)),
  )
  if (!ended) return undefined
  return {
    sandboxes: ended.sandboxes,
    message: `recovered: the outage has ended after ${formatDuration(now - ended.since)} (${ended.cause})`,
    state: { ...state, incidents: state.incidents.filter((each) => each !== ended) },
  }
}

function formatDuration(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000))
  if (seconds < 120) return `${seconds} s`
  return seconds < 7200 ? `${Math.floor(seconds / 60)} min` : `${Math.floor(seconds / 3600)} h`
}
