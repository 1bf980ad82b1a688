import { ChevronLeft, SearchX } from 'lucide-preact'
import type { VNode } from 'preact'
import { Link } from 'wouter-preact'
import type { Fleet, Row, SandboxDetail } from '../../../operations/overview/documents.ts'
import { usePolled } from '../data/hooks.ts'
import { EventList } from '../parts/events.tsx'
import { Faults } from '../parts/faults.tsx'
import { Awaited, Empty, Labels } from '../parts/small.tsx'
import { StateBadge } from '../parts/state.tsx'
import { sandboxPath } from '../parts/words.ts'
import { Denied } from './denied.tsx'
import { Logs } from './logs.tsx'
import { Overview } from './overview.tsx'
import { Plan } from './plan.tsx'

const TABS = { '': 'Overview', plan: 'Plan', events: 'Events', logs: 'Logs', denied: 'Denied requests' }

function Tab({ row, tab }: { row: Row; tab: string }): VNode {
  const { name } = row
  const { data: detail, error } = usePolled<SandboxDetail>(`sandboxes/${name}`, 5000, row)
  if (!detail) return <Awaited error={error} />
  if (tab === '') return <Overview row={row} detail={detail} />
  if (tab === 'logs') return <Logs name={name} processes={Object.keys(detail.urls)} />
  return (
    <div class="panel">
      {tab === 'plan' && <Plan row={row} detail={detail} />}
      {tab === 'events' && <EventList events={detail.events} />}
      {tab === 'denied' && <Denied name={name} />}
    </div>
  )
}

export function SandboxView({ fleet, name, tab = '' }: { fleet: Fleet; name: string; tab?: string }): VNode {
  const row = fleet.rows.find((each) => each.name === name)
  const shown = Object.hasOwn(TABS, tab) ? tab : ''
  if (!row)
    return (
      <Empty Icon={SearchX} title={`There is no sandbox "${name}"`}>
        <Link href="/">Back to the fleet</Link>
      </Empty>
    )
  return (
    <>
      <header class="title">
        <Link class="icon" href="/" aria-label="Back to the fleet">
          <ChevronLeft />
        </Link>
        <h1>{name}</h1>
        <StateBadge state={row.state} />
        <Labels labels={row.labels} />
        {row.activity && <p class="doing">{row.activity}</p>}
      </header>
      <Faults faults={row.faults} />
      <nav class="tabs" aria-label="Sandbox">
        {Object.entries(TABS).map(([path, title]) => (
          <Link key={path} href={sandboxPath(name) + (path && `/${path}`)} aria-current={path === shown && 'page'}>
            {title}
            {path === 'plan' && row.pendingSteps > 0 && <span class="badge busy">{row.pendingSteps}</span>}
          </Link>
        ))}
      </nav>
      <Tab row={row} tab={shown} />
    </>
  )
}
