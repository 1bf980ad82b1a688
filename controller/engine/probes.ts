// Runs the probes of `verify` inside a sandbox.
import { randomBytes } from 'node:crypto'
import { ok, safeTry } from 'neverthrow'
import type { Check, Reply } from '../../agents/shared/protocol.ts'
import { answerOf } from '../../reconcilers/compare/completion.ts'
import { OUTAGE, type Probe, sortOfAnswer, sortOfResult } from '../../reconcilers/compare/verification.ts'
import type { Target } from '../../reconcilers/model/desired.ts'
import { mapValues, milliseconds } from '../../reconcilers/model/values.ts'
import { GUEST_TIMEOUT_MS } from '../runtimes/guest.ts'
import { parseJson } from '../util/format.ts'
import type { AsyncResult } from '../util/result.ts'
import { runChecks } from './checks.ts'
import type { Dependencies } from './dependencies.ts'

const MESSAGE = 'This is an automatic test of your connection. Use no tool, remember nothing, and reply only: OK'
const CHAT_TIMEOUT = '5m'
/** What a check tests may come up a moment after the agent does. */
const CHECK_TRIES = 3
/** How often, and how far apart, a message goes to an agent that answers with its `retryStatus`. */
const DECLINED = { tries: 19, pauseMs: 5000 }

export interface ProbeFailure {
  sort: string
  /** In our own words. */
  what: string
  /** In the sandbox's words, which may hold secrets. */
  said?: string
}

export interface ProbeOutcome {
  failure?: ProbeFailure
  /** The agent may have kept the probe's conversation. */
  remembered?: boolean
}

type Probed = Pick<Target, 'desired' | 'ports' | 'verify'>

/** Fails only where the helper does, which says nothing of the agent. */
export const runProbe = (deps: Dependencies, target: Probed, { check }: Probe): AsyncResult<ProbeOutcome> =>
  check ? tryCheck(deps, target, check) : tryChat(deps, target)

function tryCheck(deps: Dependencies, target: Probed, check: Check): AsyncResult<ProbeOutcome> {
  return safeTry(async function* () {
    for (let tries = 1; ; tries++) {
      const [result] = yield* runChecks(deps, target, [check], { withOutput: true })
      const sort = result ? sortOfResult(check, result) : 'no result'
      if (!sort) return ok({})
      if (tries === CHECK_TRIES) return ok({ failure: { sort, what: result?.detail ?? sort, said: result?.output } })
      await deps.clock.sleep(target.desired.heal.intervalMs)
    }
  })
}

function tryChat(deps: Dependencies, { desired, verify }: Probed): AsyncResult<ProbeOutcome> {
  const { name, place, manifest } = desired
  const { path = '', model = name, probe = {} } = manifest.chat ?? {}
  const timeoutMs = milliseconds(verify?.timeout ?? CHAT_TIMEOUT)
  const id = randomBytes(8).toString('hex')
  return safeTry(async function* () {
    const headers = {
      ...mapValues(probe.headers ?? {}, (value) => value.replaceAll('{{id}}', id)),
      authorization: `Bearer ${yield* deps.store.of(name).serverKey(desired)}`,
      'content-type': 'application/json',
    }
    const body = JSON.stringify({ model, store: false, messages: [{ role: 'user', content: MESSAGE }] })
    const forget = { path: probe.delete?.replaceAll('{{id}}', id), files: probe.files ?? [] }
    const request = { home: manifest.home, path, headers, body, timeoutMs, forget }
    for (let tries = 1; ; tries++) {
      const reply = yield* deps.runtime(place).guest(name, 'chat', request, timeoutMs + GUEST_TIMEOUT_MS)
      if (reply.status !== probe.retryStatus || tries === DECLINED.tries)
        return ok({ failure: failureOf(reply, timeoutMs), remembered: !reply.forgotten })
      await deps.clock.sleep(DECLINED.pauseMs)
    }
  })
}

function failureOf({ outcome, status, body }: Reply<'chat'>, timeoutMs: number): ProbeFailure | undefined {
  if (outcome === 'silent') return { sort: OUTAGE, what: `no answer within ${timeoutMs / 1000} s` }
  if (outcome === 'gone') return { sort: 'no connection', what: 'the agent exited, or closed the connection' }
  return answerOf(status, body, parseJson(body).unwrapOr(undefined)).match(
    (text) => (text.trim() ? undefined : { sort: 'an empty answer', what: 'the answer is empty' }),
    (said) => ({ sort: sortOfAnswer(status, said), what: 'the agent reports an error', said }),
  )
}
