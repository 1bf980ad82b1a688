// A sandbox's last day: its readiness from the watcher's sightings, and its restarts and changes from the events.
import type { Event } from '../../state/events.ts'
import type { WatcherStatus } from '../../state/heartbeat.ts'
import type { Seen, Sighting, Span } from '../../state/sightings.ts'
import type { Mark } from './documents.ts'

const DAY_MS = 24 * 60 * 60_000
const SLOT_MS = 30 * 60_000
const MAX_SPANS = 300
const MAX_MARKS = 300
const MAX_WHY = 200
const WORST_FIRST: Span['readiness'][] = ['down', 'updating', 'ready', 'stopped']
const CHANGES = ['spec.accept', 'spec.fail', 'sandbox.create', 'snapshot.restore', 'pause', 'resume']

export function spanOf(at: number, { conditions: [ready], updating }: Seen, running: boolean): Span {
  if (ready?.status === 'True') return { at, readiness: 'ready' }
  if (!running) return { at, readiness: 'stopped' }
  const why = ready?.message.slice(0, MAX_WHY)
  return { at, why, readiness: updating ? 'updating' : ready?.status === 'False' ? 'down' : 'unknown' }
}

/** Adds a span if it is news. Spans stay in order when the clock is set back, and those of the last day are kept. */
export function extended(history: Span[], span: Span): Span[] {
  if (history.at(-1)?.readiness === span.readiness) return history
  const all = [...history.filter(({ at }) => at <= span.at), span]
  const reachingIn = all.findLastIndex(({ at }) => at <= span.at - DAY_MS)
  return all.slice(Math.max(reachingIn, all.length - MAX_SPANS, 0))
}

/** The history of a sighting whose watcher has ended, or has let go of it. From then on nothing is known. */
export function withoutWatcher(sighting: Sighting | undefined, last: WatcherStatus | undefined): Span[] {
  if (!sighting) return []
  const { pid, seen, history } = sighting
  const beat = last?.pid === pid && !last.running ? Date.parse(last.heartbeat) : 0
  const at = Math.max(seen.at, history.at(-1)?.at ?? 0, beat)
  return extended(history, { at, readiness: 'unknown', why: 'no watcher looked after it' })
}

/** See `Row.day`. */
export function dayOf(history: Span[], now: number): string {
  const slots = DAY_MS / SLOT_MS
  const slotAt = (at: number): number => Math.floor(at / SLOT_MS) - Math.floor(now / SLOT_MS) + slots - 1
  const letters = Array<string>(slots).fill('-')
  for (const worse of WORST_FIRST.toReversed())
    for (const [index, { at, readiness }] of history.entries())
      if (readiness === worse) {
        const end = slotAt(history[index + 1]?.at ?? now) + 1
        letters.fill(readiness.charAt(0), Math.max(slotAt(at), 0), Math.max(end, 0))
      }
  return letters.join('')
}

/** `events` are one sandbox's, oldest first. The first launch in a new sandbox is no restart. */
export function marksOf(events: Event[], now: number): Mark[] {
  let isNew = false
  const marks = events.flatMap(({ time, kind, message, reason, error }): Mark[] => {
    const isRestart = kind === 'agent.start' && !isNew
    isNew = kind === 'sandbox.create' || (isNew && kind !== 'spec.commit')
    if (!isRestart && !CHANGES.includes(kind)) return []
    const text = [message, error ?? reason].filter(Boolean).join(': ')
    const failed = error !== undefined || kind === 'spec.fail'
    return [{ at: Date.parse(time), kind: isRestart ? 'restart' : 'change', text, failed }]
  })
  return marks.filter(({ at }) => at > now - DAY_MS).slice(-MAX_MARKS)
}
