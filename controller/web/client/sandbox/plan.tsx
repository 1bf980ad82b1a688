import { CircleCheck, EyeOff } from 'lucide-preact'
import type { VNode } from 'preact'
import type { Row, SandboxDetail } from '../../../operations/overview/documents.ts'
import { Diff } from '../parts/diff.tsx'
import { Command } from '../parts/faults.tsx'
import { Empty } from '../parts/small.tsx'

export function Plan({ row, detail: { plan, observed } }: { row: Row; detail: SandboxDetail }): VNode {
  if (!plan)
    return (
      <Empty Icon={EyeOff} title="No plan is known">
        <p>
          {observed?.by === 'watcher'
            ? "The watcher's last pass has left none."
            : 'Plans come from a watcher, and none looks after this sandbox.'}{' '}
          To make one, run:
        </p>
        <Command text={`sandkeeper reconcile --dry-run --name ${row.name}`} />
      </Empty>
    )
  if (plan.length === 0)
    return (
      <Empty Icon={CircleCheck} title="No step is pending">
        {row.faults.length > 0 && <p>A fault above may keep a change from being planned.</p>}
      </Empty>
    )
  return (
    <ol class="steps">
      {plan.map(({ title, reason, downtime, destructive, held, changes }) => (
        <li key={`${held} ${title}`}>
          <div>
            <strong>{title}</strong>
            <span class="faint">{reason}</span>
            {downtime && <span class="badge warn">downtime</span>}
            {destructive && <span class="badge bad">data risk</span>}
            {held === 'blocked' && <span class="badge bad">blocked</span>}
            {held === 'deferred' && <span class="badge idle">waits for the rollout</span>}
          </div>
          {changes.length > 0 && <Diff changes={changes} />}
        </li>
      ))}
    </ol>
  )
}
