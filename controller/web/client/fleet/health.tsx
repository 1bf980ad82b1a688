import { Pin } from 'lucide-preact'
import type { VNode } from 'preact'
import { Link } from 'wouter-preact'
import type { Fleet, Row } from '../../../operations/overview/documents.ts'
import { Commit } from '../parts/small.tsx'
import { needsAttention, type Tone, toneOf } from '../parts/state.tsx'
import { counted, sandboxPath } from '../parts/words.ts'

function headline({ summary, rows }: Fleet): string {
  const ailing = rows.filter(needsAttention).length
  if (ailing > 0) return `${counted(ailing, 'sandbox needs', 'sandboxes need')} attention`
  if (summary.faults[0]) return summary.faults[0].title
  const others = rows.filter(({ state }) => state !== 'Ready')
  if (others.length === 0) return rows.length > 0 ? 'Every sandbox is Ready' : 'Nothing runs here yet'
  return others.some(({ state }) => state === 'Unknown') ? 'Observing the fleet' : 'No sandbox needs attention'
}

function Ring({ rows }: { rows: Row[] }): VNode {
  const order: Tone[] = ['good', 'busy', 'idle', 'warn', 'bad']
  const shares = order.map((tone) => rows.filter((row) => toneOf(row) === tone).length / Math.max(rows.length, 1))
  const ready = rows.filter(({ state }) => state === 'Ready').length
  const ring = { cx: 20, cy: 20, r: 17.5, pathLength: 1 }
  return (
    <div class="ring" role="img" aria-label={`${ready} of ${rows.length} Ready`}>
      <svg viewBox="0 0 40 40">
        <circle {...ring} />
        {shares.map((share, index) => (
          <circle
            {...ring}
            class={order[index]}
            stroke-dasharray={`${share} 1`}
            stroke-dashoffset={-shares.slice(0, index).reduce((sum, each) => sum + each, 0)}
          />
        ))}
      </svg>
      <b>{ready.toLocaleString('en')}</b>
      <span>of {rows.length.toLocaleString('en')}</span>
      <span>Ready</span>
    </div>
  )
}

/** The whole fleet at a glance, whatever the filters. The cards have the same links, for the keyboard. */
export function Health({ fleet }: { fleet: Fleet }): VNode {
  const { summary, rows } = fleet
  return (
    <section class="panel health">
      <Ring rows={rows} />
      <div class="headline">
        <h1 aria-live="polite">{headline(fleet)}</h1>
        {summary.sources.map(({ source, commit, pinned }) => (
          <p key={source} class="source">
            {commit ? <Commit id={commit} /> : 'No commit'} in force
            {pinned && (
              <span class="badge warn" title={pinned}>
                <Pin /> pinned
              </span>
            )}
            <span class="faint">{source}</span>
          </p>
        ))}
        {summary.watcher === 'none' && rows.length > 0 && (
          <p class="faint">No watcher runs, so nothing is healed. Sandboxes are observed from outside.</p>
        )}
      </div>
      <div class={rows.length > 120 ? 'map dense' : 'map'} aria-hidden>
        {rows.map((row) => (
          <Link
            key={row.name}
            class={toneOf(row)}
            href={sandboxPath(row.name)}
            title={`${row.name}: ${row.state}`}
            tabIndex={-1}
          />
        ))}
      </div>
    </section>
  )
}
