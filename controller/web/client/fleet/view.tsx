import { Boxes, SearchX } from 'lucide-preact'
import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { Fleet, Row } from '../../../operations/overview/documents.ts'
import { Command, Faults } from '../parts/faults.tsx'
import { Empty } from '../parts/small.tsx'
import { needsAttention, STATES } from '../parts/state.tsx'
import { Card } from './card.tsx'
import { FilterBar } from './filter-bar.tsx'
import { hasState, isNamedBy, NO_FILTER, useFilter } from './filter.ts'
import { Health } from './health.tsx'
import { RolloutPanel } from './rollout.tsx'

const PAGE = 60
const ORDER = Object.keys(STATES)
const names = new Intl.Collator('en', { numeric: true })

/** What is broken comes first. The rest keep their places, whatever they are doing. */
const rank = (row: Row): number => (needsAttention(row) ? ORDER.indexOf(row.state) : ORDER.length)

function Sandboxes({ rows }: { rows: Row[] }): VNode {
  const [filter, set] = useFilter()
  const [limit, setLimit] = useState(PAGE)
  const named = rows.filter((row) => isNamedBy(row, filter))
  const chosen = named.filter((row) => hasState(row, filter.state)).sort((a, b) => rank(a) - rank(b))
  return (
    <>
      <FilterBar rows={named} filter={filter} set={set} />
      <ul class="cards" aria-label="Sandboxes">
        {chosen.slice(0, limit).map((row) => (
          <Card key={row.name} row={row} />
        ))}
      </ul>
      {chosen.length === 0 && (
        <Empty Icon={SearchX} title="No sandbox matches">
          <button onClick={() => set(NO_FILTER)}>Clear the filters</button>
        </Empty>
      )}
      {chosen.length > limit && (
        <button class="more" onClick={() => setLimit(limit + PAGE)}>
          Show more ({(chosen.length - limit).toLocaleString('en')} left)
        </button>
      )}
    </>
  )
}

export function FleetView({ fleet: { summary, rows: unsorted } }: { fleet: Fleet }): VNode {
  const rows = unsorted.toSorted((a, b) => names.compare(a.name, b.name))
  return (
    <>
      <Health fleet={{ summary, rows }} />
      <Faults faults={summary.faults} />
      {summary.rollout && <RolloutPanel rollout={summary.rollout} />}
      {rows.length > 0 && <Sandboxes rows={rows} />}
      {rows.length === 0 && summary.watcher !== 'unknown' && (
        <div class="panel">
          <Empty Icon={Boxes} title="There are no sandboxes">
            <p>Write a first spec, and apply it. Its sandbox then appears here.</p>
            <Command text="sandkeeper init && sandkeeper reconcile" />
          </Empty>
        </div>
      )}
    </>
  )
}
