import { History } from 'lucide-preact'
import type { VNode } from 'preact'
import { Link } from 'wouter-preact'
import type { Event } from '../../../operations/overview/documents.ts'
import { Diff } from './diff.tsx'
import { Age, Commit, Empty } from './small.tsx'
import type { Tone } from './state.tsx'
import { sandboxPath } from './words.ts'

function toneOf({ kind, message, error, rollback }: Event): Tone {
  if (kind === 'sync.recovered' || (kind === 'alarm' && message.startsWith('recovered'))) return 'good'
  if (error || ['alarm', 'sync.failed', 'spec.fail', 'heal.stall'].includes(kind)) return 'bad'
  if (kind === 'rollout') return message.includes('is halted') ? 'bad' : 'busy'
  return rollback ? 'warn' : 'idle'
}

export function EventList({ events, named }: { events: Event[]; named?: boolean }): VNode {
  if (events.length === 0) return <Empty Icon={History} title="No events yet" />
  return (
    <ol class="events">
      {events.map((event) => (
        <li key={`${event.time} ${event.sandbox} ${event.message}`}>
          <span class={`dot ${toneOf(event)}`} />
          <Age at={Date.parse(event.time)} />
          <div>
            {named && event.sandbox && <Link href={sandboxPath(event.sandbox)}>{event.sandbox}</Link>}
            <strong>{event.message}</strong>
            {event.rollback && <span class="badge warn">rollback</span>}
            {event.reason && <span class="faint">{event.reason}</span>}
            {event.error && <p class="error bad">{event.error}</p>}
            {event.changes && <Diff changes={event.changes} />}
          </div>
          {event.commit && <Commit id={event.commit} />}
        </li>
      ))}
    </ol>
  )
}
