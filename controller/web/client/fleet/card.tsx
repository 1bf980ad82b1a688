import type { VNode } from 'preact'
import { Link } from 'wouter-preact'
import type { Row } from '../../../operations/overview/documents.ts'
import { Age, Labels } from '../parts/small.tsx'
import { StateBadge, toneOf } from '../parts/state.tsx'
import { counted, sandboxPath, sentence } from '../parts/words.ts'

const SLOTS: Record<string, string> = { r: 'good', d: 'bad', u: 'busy', s: 'idle' }

function News({ faults: [fault, ...more], activity, pendingSteps, state }: Row): VNode {
  if (fault)
    return (
      <p class={`news ${fault.severity === 'error' ? 'bad' : 'warn'}`} title={fault.message}>
        <strong>
          {fault.title}
          {more.length > 0 && ` (+${more.length})`}
        </strong>
        {sentence(fault.message)}
      </p>
    )
  const pending = pendingSteps > 0 && `${counted(pendingSteps, 'step')} pending`
  const waiting = ['Unknown', 'Pending'].includes(state) && 'Not observed yet'
  return <p class="doing">{activity ?? (pending || waiting)}</p>
}

export function Card({ row }: { row: Row }): VNode {
  const { name, state, agent, labels, day, restarts, lastSnapshot, lastBackup } = row
  const outages = day.split('d').length - 1
  return (
    <li class={`card ${toneOf(row)}`} data-sandbox={name}>
      <header>
        <h3>
          <Link href={sandboxPath(name)}>{name}</Link>
        </h3>
        <StateBadge state={state} />
      </header>
      <div class="tags">
        <span class="faint">{agent}</span>
        <Labels labels={labels} />
      </div>
      <News {...row} />
      <div class="day" role="img" aria-label={`Last day: not Ready in ${counted(outages, 'half hour')}`}>
        {[...day].map((letter) => (
          <i class={SLOTS[letter]} />
        ))}
      </div>
      <dl>
        <div>
          <dt>Restarts</dt>
          <dd>{restarts}</dd>
        </div>
        <div>
          <dt>Snapshot</dt>
          <dd>
            <Age at={lastSnapshot} />
          </dd>
        </div>
        <div>
          <dt>Backup</dt>
          <dd>
            <Age at={lastBackup} />
          </dd>
        </div>
      </dl>
    </li>
  )
}
