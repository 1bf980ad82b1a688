import {
  CircleCheck,
  CircleDashed,
  CircleHelp,
  CirclePause,
  CircleStop,
  CircleX,
  type LucideIcon,
  OctagonAlert,
  RefreshCw,
} from 'lucide-preact'
import type { VNode } from 'preact'
import type { Row, SandboxState } from '../../../operations/overview/documents.ts'

export type Tone = 'bad' | 'warn' | 'busy' | 'idle' | 'good'

/** The gravest first. */
export const STATES: Record<SandboxState, { tone: Tone; Icon: LucideIcon }> = {
  Degraded: { tone: 'bad', Icon: CircleX },
  Stalled: { tone: 'bad', Icon: OctagonAlert },
  Unknown: { tone: 'warn', Icon: CircleHelp },
  Updating: { tone: 'busy', Icon: RefreshCw },
  Pending: { tone: 'idle', Icon: CircleDashed },
  Paused: { tone: 'idle', Icon: CirclePause },
  Stopped: { tone: 'idle', Icon: CircleStop },
  Ready: { tone: 'good', Icon: CircleCheck },
}

/** A pause is somebody's own wish. */
export const needsAttention = ({ state, faults }: Row): boolean => faults.length > 0 && state !== 'Paused'

/** A sandbox can be Ready, and still have a fault. */
export const toneOf = (row: Row): Tone =>
  needsAttention(row) && STATES[row.state].tone !== 'bad' ? 'warn' : STATES[row.state].tone

export function StateBadge({ state }: { state: SandboxState }): VNode {
  const { tone, Icon } = STATES[state]
  return (
    <span class={`badge state ${tone}`}>
      <Icon />
      {state}
    </span>
  )
}
