import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { Mark, SandboxDetail, Span } from '../../../operations/overview/documents.ts'
import { useNow } from '../data/clock.ts'
import { Panel } from '../parts/small.tsx'
import type { Tone } from '../parts/state.tsx'
import { clockTime, counted, duration, fullTime } from '../parts/words.ts'

const HOUR_MS = 3_600_000
const RANGES = [1, 6, 24]
const TICKS = [0, 1, 2, 3, 4, 5].map((sixth) => sixth / 6)

const READINESS: Record<Span['readiness'], [Tone | 'none', string]> = {
  ready: ['good', 'Ready'],
  down: ['bad', 'Not Ready'],
  updating: ['busy', 'Updating'],
  stopped: ['idle', 'Stopped'],
  unknown: ['none', 'Not observed'],
}

export function Timeline({ history, marks }: Pick<SandboxDetail, 'history' | 'marks'>): VNode {
  const now = useNow(5000)
  const oldest = Math.min(history[0]?.at ?? now, marks[0]?.at ?? now)
  const [hours, setHours] = useState(RANGES.find((range) => oldest > now - range * HOUR_MS) ?? 24)
  const from = now - hours * HOUR_MS
  const percent = (ms: number): string => `${(ms / (now - from)) * 100}%`
  const spans = history
    .map((span, index) => ({ ...span, end: history[index + 1]?.at ?? Math.max(now, span.at) }))
    .filter(({ end }) => end > from)
    .map((span) => ({ ...span, ms: span.end - Math.max(span.at, from) }))
  const timeIn = (...kinds: Span['readiness'][]): number =>
    spans.reduce((sum, { readiness, ms }) => sum + (kinds.includes(readiness) ? ms : 0), 0)
  const watched = timeIn('ready', 'down', 'updating')
  const share = Math.floor((timeIn('ready') / watched) * 1000) / 10
  const ofKind = (kind: Mark['kind']): Mark[] => marks.filter((mark) => mark.kind === kind && mark.at > from)
  const entries = [
    ...spans.map(({ at, readiness, why, end }) => ({
      at,
      text: `${READINESS[readiness][1]} for ${duration(end - at)}${why ? `: ${why}` : ''}`,
    })),
    ...ofKind('restart'),
    ...ofKind('change'),
  ]
  const lane = (title: string, kind: Mark['kind'], tone: Tone): VNode => (
    <>
      <span>{title}</span>
      <div class="lane marks" role="img" aria-label={counted(ofKind(kind).length, kind)}>
        {ofKind(kind).map(({ at, text, failed }) => (
          <i
            class={`${kind} ${failed ? 'bad' : tone}`}
            style={{ left: percent(at - from) }}
            title={`${clockTime(at)} ${text}`}
          />
        ))}
      </div>
    </>
  )
  const aside = (
    <>
      {watched > 0 && (
        <span>
          Ready {share}% of the {duration(watched)} observed
        </span>
      )}
      <div class="segments" role="group" aria-label="Range">
        {RANGES.map((range) => (
          <button key={range} aria-pressed={range === hours} onClick={() => setHours(range)}>
            {range} h
          </button>
        ))}
      </div>
    </>
  )

  return (
    <Panel title="Timeline" aside={aside}>
      <div class="timeline">
        <span>Readiness</span>
        <div
          class="lane spans"
          role="img"
          aria-label={counted(spans.filter((each) => each.readiness === 'down').length, 'outage')}
        >
          {spans.map(({ at, end, ms, readiness }, index) => (
            <i
              class={READINESS[readiness][0]}
              style={{ right: percent(Math.max(now - end, 0)), width: percent(ms) }}
              title={`${clockTime(at)} ${entries[index]?.text}`}
            />
          ))}
        </div>
        {lane('Restarts', 'restart', 'warn')}
        {lane('Changes', 'change', 'busy')}
        <span />
        <div class="axis" aria-hidden>
          {TICKS.map((tick) => (
            <span>{clockTime(from + tick * (now - from))}</span>
          ))}
          <span>now</span>
        </div>
      </div>
      {entries.length > 0 && (
        <details>
          <summary>As a list</summary>
          <ol class="entries">
            {entries
              .toSorted((a, b) => b.at - a.at)
              .map(({ at, text }) => (
                <li>
                  <span class="faint">{fullTime(at)}</span> {text}
                </li>
              ))}
          </ol>
        </details>
      )}
    </Panel>
  )
}
