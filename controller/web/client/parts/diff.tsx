import type { VNode } from 'preact'
import type { PendingStep } from '../../../operations/overview/documents.ts'

export const Diff = ({ changes }: Pick<PendingStep, 'changes'>): VNode => (
  <div class="diff">
    {changes.flatMap(({ what, before, after }) => [
      before !== undefined && <del>{`- ${what}: ${before}`}</del>,
      after !== undefined && <ins>{`+ ${what}: ${after}`}</ins>,
    ])}
  </div>
)
