import type { VNode } from 'preact'
import { Link } from 'wouter-preact'
import type { RolloutStatus } from '../../../operations/overview/documents.ts'
import { useNow } from '../data/clock.ts'
import { Age, Commit, Panel } from '../parts/small.tsx'
import type { Tone } from '../parts/state.tsx'
import { counted, duration, sandboxPath } from '../parts/words.ts'

const STAGES_SHOWN = 5
const NAMES_SHOWN = 4

type Stage = RolloutStatus['stages'][number]

const TONES: Record<RolloutStatus['state'] | Stage['sandboxes'][number]['state'], Tone> = {
  ...{ progressing: 'busy', soaking: 'busy', halted: 'bad', complete: 'good' },
  ...{ waiting: 'idle', changing: 'busy', done: 'good', failed: 'bad' },
} as const

function StageItem({ stage: { first, sandboxes }, number }: { stage: Stage; number: number }): VNode {
  const order = ['failed', 'changing', 'soaking', 'waiting', 'done'] as const
  const state = order.find((each) => sandboxes.some((sandbox) => sandbox.state === each)) ?? 'done'
  return (
    <li class={TONES[state]}>
      <span class="stage">
        {first ? 'First' : `Stage ${number}`} <b>{state}</b>
      </span>
      <div>
        {sandboxes.slice(0, NAMES_SHOWN).map((each) => (
          <Link key={each.name} class="chip" href={sandboxPath(each.name)} title={each.state}>
            <span class={`dot ${TONES[each.state]}`} />
            {each.name}
          </Link>
        ))}
        {sandboxes.length > NAMES_SHOWN && <span class="faint">+{sandboxes.length - NAMES_SHOWN}</span>}
      </div>
    </li>
  )
}

export function RolloutPanel({ rollout }: { rollout: RolloutStatus }): VNode {
  const { state, commit, started, soakEnds, stages } = rollout
  const now = useNow()
  const all = stages.flatMap(({ sandboxes }) => sandboxes)
  const done = all.filter((each) => each.state === 'done').length
  const current = stages.findIndex(({ sandboxes }) => sandboxes.some((each) => each.state !== 'done'))
  const from = Math.max(0, Math.min(current - 1, stages.length - STAGES_SHOWN))
  const aside = (
    <>
      <span>
        {done} of {counted(all.length, 'sandbox', 'sandboxes')} done
        {stages.length > STAGES_SHOWN && `, in ${stages.length} stages`}
      </span>
      {state === 'soaking' && soakEnds && <span>soak ends in {duration(Date.parse(soakEnds) - now)}</span>}
      <span>
        started <Age at={Date.parse(started)} />
      </span>
      {commit && <Commit id={commit} />}
      <span class={`badge ${TONES[state]}`}>{state}</span>
    </>
  )
  return (
    <Panel title="Rollout" aside={aside}>
      {state !== 'complete' && (
        <ol class="stages">
          {stages.slice(from, from + STAGES_SHOWN).map((stage, index) => (
            <StageItem key={from + index} stage={stage} number={from + index + 1} />
          ))}
        </ol>
      )}
    </Panel>
  )
}
