// When a sandbox is looked at. This only schedules: what to do is the planner's, and budgets are in the registry.
import { assign, fromPromise, setup } from 'xstate'

/** `degraded`: the pass failed, but the sandbox is Ready. */
export type PassResult = 'well' | 'degraded' | 'failed' | 'stalled' | 'waiting'

export interface Schedule {
  pass(): Promise<PassResult>
  resyncMs(): number
  /** An upper limit for the delay after the last pass. */
  getMaxBackoffMs(): number
  /** From 0 to 1. */
  random(): number
}

export type WatchEvent =
  /** Its spec or its record changed. */
  | { type: 'CHANGED' }
  /** A probe from the host failed. */
  | { type: 'SUSPECT' }
  /** The pass has begun a step. */
  | { type: 'ACTING' }
  /** The gateway or the engine has returned, or the sandbox is in another phase than the last pass saw. */
  | { type: 'HOST_CHANGED' }
  | { type: 'CLOCK_JUMPED' }

const GRACE_MS = 30_000
const FIRST_BACKOFF_MS = 1000
const LAST_BACKOFF_MS = 5 * 60_000

export function backoffMs(failures: number, random: number): number {
  const doubled = FIRST_BACKOFF_MS * 2 ** Math.min(failures - 1, 20)
  return Math.min(doubled * (1 + random / 4), LAST_BACKOFF_MS * (1 - random / 10))
}

const resting = { CHANGED: 'working', SUSPECT: 'working.suspect', CLOCK_JUMPED: 'grace' } as const

export const sandboxMachine = setup({
  types: {
    input: {} as Schedule,
    context: {} as {
      schedule: Schedule
      passes: number
      failures: number
      verdict: PassResult
      pending?: 'change' | 'jump'
    },
    events: {} as WatchEvent,
  },
  actors: { pass: fromPromise<PassResult, Schedule>(({ input }) => input.pass()) },
  delays: {
    // All sandboxes have their first pass together, so the second ones are spread over the whole interval.
    resync: ({ context: { schedule, passes } }) =>
      schedule.resyncMs() * (1 - schedule.random() / (passes === 1 ? 1 : 5)),
    backoff: ({ context: { failures, schedule } }) =>
      Math.min(backoffMs(failures, schedule.random()), schedule.getMaxBackoffMs()),
  },
}).createMachine({
  context: ({ input }) => ({ schedule: input, passes: 0, failures: 0, verdict: 'well' }),
  initial: 'working',
  states: {
    working: {
      entry: assign({ pending: undefined }),
      invoke: {
        src: 'pass',
        input: ({ context }) => context.schedule,
        onDone: {
          target: 'deciding',
          actions: assign(({ context: { verdict, failures }, event: { output } }) => ({
            verdict: output,
            // The failures of a change do not count against the healing of a sandbox that has gone down since.
            failures: verdict === 'degraded' && output === 'failed' ? 0 : failures,
          })),
        },
        onError: { target: 'deciding', actions: assign({ verdict: 'failed' }) },
      },
      on: {
        ACTING: '.healing',
        CHANGED: { actions: assign({ pending: ({ context }) => context.pending ?? 'change' }) },
        CLOCK_JUMPED: { actions: assign({ pending: 'jump' }) },
      },
      initial: 'settling',
      states: { settling: {}, suspect: {}, healing: {} },
    },
    deciding: {
      entry: assign(({ context: { passes, failures, verdict } }) => ({
        passes: passes + 1,
        failures: ['degraded', 'failed', 'waiting'].includes(verdict) ? failures + 1 : 0,
      })),
      always: [
        { guard: ({ context }) => context.pending === 'jump', target: 'grace' },
        { guard: ({ context }) => context.pending === 'change', target: 'working' },
        { guard: ({ context }) => context.failures > 0, target: 'backingOff' },
        { guard: ({ context }) => context.verdict === 'stalled', target: 'stalled' },
        { target: 'healthy' },
      ],
    },
    healthy: { on: resting, after: { resync: 'working' } },
    backingOff: {
      on: { ...resting, HOST_CHANGED: { target: 'working', actions: assign({ failures: 0 }) } },
      after: { backoff: 'working' },
    },
    // A Stalled sandbox is still observed, and the layers that are not Stalled are still healed.
    stalled: { on: resting, after: { resync: 'working' } },
    // After a sleep, tunnels and agents need a moment. Whatever was asked meanwhile is covered by the next pass.
    grace: { on: { CLOCK_JUMPED: { target: 'grace', reenter: true } }, after: { [GRACE_MS]: 'working' } },
  },
})
