// The assumptions about what leaves a sandbox: placeholders are swapped, and a new policy takes effect.
import { readFileSync } from 'node:fs'
import { type Static, Type } from 'typebox'
import { err, ok, safeTry } from 'neverthrow'
import type { ProbeCall, ProbeOrder } from '../../../../agents/shared/protocol.ts'
import { WORKSPACE } from '../../../../agents/shared/layout.ts'
import { resolvePolicy } from '../../../../reconcilers/compare/plaintext.ts'
import { sameNetwork, withNetwork } from '../../../../reconcilers/compare/policy.ts'
import { asset } from '../../../util/assets.ts'
import { type AsyncResult, tryAsync } from '../../../util/result.ts'
import { conform, parseJson } from '../../../util/format.ts'
import type { Mock } from './mock.ts'
import { PLACEMENTS, variableOf } from './placements.ts'
import { environmentFor, eventually, randomWord, THIS_HOST, type Trial, untrue } from './trial.ts'

const PROBE_MS = 40_000
const POLICY_MS = 20_000

const Answer = Type.Object({ held: Type.String(), status: Type.Integer(), body: Type.String() })
type Answer = Static<typeof Answer>
const Report = Type.Object({ address: Type.Optional(Type.String()), answers: Type.Array(Answer) })

const urlOf = ({ port }: Mock, path = '/'): string => `http://${THIS_HOST}:${port}${path}`
const isDenied = ({ status, body }: Answer): boolean => status === 403 || body === 'EACCES'
const describe = ({ status, body }: Answer): string =>
  `${status ? `HTTP ${status} ` : ''}${body.replace(/\s+/g, ' ').slice(0, 160)}`.trim()

function probe({ runtime, desired, intent }: Trial, calls: ProbeCall[]): AsyncResult<Static<typeof Report>> {
  return safeTry(async function* () {
    const order: ProbeOrder = { host: THIS_HOST, calls, file: `probe-${randomWord(4)}.json` }
    const command = ['node', '-e', readFileSync(asset('dist', 'probe.cjs'), 'utf8'), JSON.stringify(order)]
    const [ran] = yield* runtime.guest(desired.name, 'checks', {
      checks: [{ name: 'probe', kind: 'command', command, timeoutMs: PROBE_MS }],
      environment: environmentFor(desired, WORKSPACE),
      port: intent.port,
    })
    const report = yield* runtime.guest(desired.name, 'file.read', { home: WORKSPACE, file: order.file })
    if (report.is !== 'file') return err(untrue(`the client in the sandbox gave no report (${ran?.detail})`))
    return parseJson(report.text)
      .andThen((data) => conform(Report, data))
      .andThen((read) => (read.answers.length === calls.length ? ok(read) : err('answers are missing')))
      .mapErr((why) => untrue(`the client in the sandbox gave a report that makes no sense: ${why}`))
  })
}

/** The mocks wait on loopback until the sandbox has shown which of this host's addresses it calls. */
const meetSandbox = (trial: Trial): AsyncResult<unknown> =>
  probe(trial, []).andThen(({ address }) =>
    tryAsync('self-test', `could not listen on ${address}`, () =>
      Promise.all(Object.values(trial.mocks).map((mock) => mock.moveTo(address))),
    ),
  )

export function placeholder(trial: Trial): AsyncResult<string> {
  const { runtime, desired, secrets, refused } = trial
  const { keyed } = trial.mocks
  return safeTry(async function* () {
    yield* runtime.policy(desired.name)
    yield* meetSandbox(trial)
    // A release without the profile for a path says so by this name.
    const ways = Object.entries(PLACEMENTS).filter(
      ([kind]) => !refused[variableOf(kind)]?.message.includes('path_subtree'),
    )
    const calls = ways.map(([kind, { call }]) => ({ ...call, url: urlOf(keyed, call.url), variable: variableOf(kind) }))

    const [plain] = (yield* probe(trial, [{ url: urlOf(keyed) }])).answers as [Answer]
    if (isDenied(plain)) return err(untrue(`a request that the policy allows is refused: ${describe(plain)}`))
    if (keyed.received.length === 0) {
      const message = `not tried: the sandbox does not reach ${keyed.address()} on this host as ${THIS_HOST} (${describe(plain)})`
      const next = "Run the self-test on the gateway's host, with a firewall that lets containers reach that host."
      return err({ ...untrue(message, next), severity: 'warning' as const })
    }

    const { answers } = yield* probe(trial, calls)
    const faults = ways.flatMap(([kind, way], index) => {
      const [variable, answer] = [variableOf(kind), answers[index] as Answer]
      const secret = secrets[variable] ?? ''
      if (refused[variable]) return `${kind}: the gateway does not store it (${refused[variable].message})`
      if (!answer.held) return `${kind}: the sandbox gets no placeholder`
      if (answer.held.includes(secret)) return `${kind}: the sandbox holds the secret itself`
      if (keyed.received.some((request) => way.holds(request, secret))) return []
      return `${kind}: ${answer.status === 200 ? 'the request arrives without the secret' : describe(answer)}`
    })
    if (faults.length > 0) return err(untrue(`a placeholder is not swapped for its secret. ${faults.join('; ')}`))
    const lacking =
      ways.length < Object.keys(PLACEMENTS).length ? '; this release has no path placement, which Telegram needs' : ''
    return ok(`swapped in: ${ways.map(([kind]) => kind).join(', ')}${lacking}`)
  })
}

export function policy(trial: Trial): AsyncResult<string> {
  const { deps, runtime, desired, changed, mocks, signal } = trial
  const admitsOnly = (open: Mock, closed: Mock, when: string): AsyncResult<void> =>
    probe(trial, [{ url: urlOf(open) }, { url: urlOf(closed) }]).andThen(({ answers }) => {
      const [allowed, other] = answers as [Answer, Answer]
      if (isDenied(allowed)) return err(untrue(`${when}, a port that it allows is refused: ${describe(allowed)}`))
      return isDenied(other)
        ? ok()
        : err(untrue(`${when}, a port that it leaves out is not refused: ${describe(other)}`))
    })

  return safeTry(async function* () {
    const capabilities = yield* runtime.capabilities()
    const changedPolicy = resolvePolicy(changed, capabilities)
    const live = yield* runtime.policy(desired.name)
    if (!sameNetwork(live, resolvePolicy(desired, capabilities)))
      return err(untrue('the first policy does not read back as it was sent'))
    yield* meetSandbox(trial)
    yield* admitsOnly(mocks.before, mocks.after, 'under the first policy')
    yield* runtime.setPolicy(desired.name, withNetwork(live, changedPolicy))
    if (!sameNetwork(yield* runtime.policy(desired.name), changedPolicy))
      return err(untrue('a new policy does not read back as it was sent'))
    yield* eventually(deps.clock, POLICY_MS, () => admitsOnly(mocks.after, mocks.before, 'under a new policy'), signal)
    return ok('a new policy opens one port and closes another, in the running sandbox')
  })
}
