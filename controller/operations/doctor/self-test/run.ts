// Tries the runtime's contract on real gateways, with a sandbox and credentials of its own, and clears them away.
import { err, ok, ResultAsync, safeTry } from 'neverthrow'
import { problem, type Problem } from '../../../../reconcilers/model/problem.ts'
import { describeLocation, type Location, portHolders } from '../../../../reconcilers/model/record.ts'
import { type AsyncResult, tryAsync } from '../../../util/result.ts'
import type { Dependencies } from '../../../engine/dependencies.ts'
import { ASSUMPTIONS } from './assumptions.ts'
import { clearAway } from './leftovers.ts'
import { type Intent, intentFile, readIntents, writeIntents } from './intents.ts'
import { type Mock, startMock } from './mock.ts'
import { desiredFor, randomWord, type Trial } from './trial.ts'

export interface Finding {
  assumption: string
  gateway: string
  workspace: string
  /** `warning`: it could not be tried here. */
  status: 'ok' | 'warning' | 'error' | 'skipped'
  message: string
  next?: string
  /** For a skipped one, the assumption that does not hold. */
  because?: string
}

export interface SelfTestOptions {
  /** An image of the echo agent, in place of building one. */
  image?: string
  imageRegistry?: string
  /** Once aborted, nothing more is tried. */
  signal?: AbortSignal
  tell?(text: string): void
}

export interface Outcome {
  findings: Finding[]
  /** The resources that could not be deleted. */
  problems: Problem[]
}

const REPORT = 'See "If the self-test fails" in docs/troubleshooting.md.'

export function selfTest(
  deps: Dependencies,
  locations: Location[],
  options: SelfTestOptions = {},
): AsyncResult<Outcome> {
  return deps.store.disk
    .lock('self-test', 0)
    .andThen((release) => new ResultAsync((async () => underLock(deps, locations, options))().finally(release)))
}

function underLock(deps: Dependencies, locations: Location[], options: SelfTestOptions): AsyncResult<Outcome> {
  const { disk } = deps.store
  return safeTry(async function* () {
    const intents = yield* readIntents(disk)
    const findings: Finding[] = []
    const save = (): AsyncResult<void> => writeIntents(disk, intents)
    const begin = (intent: Intent): AsyncResult<void> => (intents.push(intent), save())
    const waitedFor = new Set<string>()

    // A killed run's last call may still be under way, so its record stays for a second look at the end.
    for (const intent of intents) {
      options.tell?.(`... clearing away ${intent.name}, which an earlier self-test left`)
      if ((await clearAway(deps, intent)).isErr()) waitedFor.add(intent.name)
    }
    const tried = await safeTry(async function* () {
      for (const place of locations) {
        if (options.signal?.aborted) break
        const own = yield* tryPlace(deps, place, { ...options, begin, save })
        if (own.some(({ assumption, status }) => assumption === 'delete' && status === 'error'))
          waitedFor.add(intents.at(-1)?.name ?? '')
        findings.push(...own)
      }
      return ok()
    })

    const problems: Problem[] = tried.isErr() ? [tried.error] : []
    const remaining: Intent[] = []
    for (const intent of intents) {
      const cleared = await clearAway(deps, intent, waitedFor.has(intent.name) ? 0 : undefined)
      if (cleared.isOk()) continue
      remaining.push(intent)
      const message = `${intent.name} or its credentials may remain on ${describeLocation(intent.place)}: ${cleared.error.message}`
      const next = `The next self-test tries again. If that gateway is gone for good, delete ${intentFile(disk)}.`
      problems.push(problem('self-test.leftover', message, next))
    }
    yield* writeIntents(disk, remaining)
    return ok({ findings, problems })
  })
}

interface Bookkeeping {
  begin: (intent: Intent) => AsyncResult<void>
  save: () => AsyncResult<void>
}

function tryPlace(deps: Dependencies, place: Location, options: SelfTestOptions & Bookkeeping): AsyncResult<Finding[]> {
  const { image, imageRegistry, signal, begin, save } = options
  const opened: Mock[] = []
  const listen = (): AsyncResult<Mock> =>
    tryAsync('self-test.listen', 'could not listen on loopback', startMock).andTee((mock) => opened.push(mock))

  const tried = safeTry(async function* () {
    const mocks = { keyed: yield* listen(), before: yield* listen(), after: yield* listen() }
    const held = new Map(portHolders(yield* deps.store.registry.read()))
    let spare = yield* listen()
    while (held.has(spare.port)) spare = yield* listen()
    await spare.close()

    const name = `selftest-${randomWord(5)}`
    const [desired, changed] = yield* tryAsync('image.missing', "could not read the echo agent's folder", () => {
      const opening = ({ port }: Mock): Trial['desired'] =>
        desiredFor(name, place, { keyed: mocks.keyed.port, open: port }, image)
      return [opening(mocks.before), opening(mocks.after)] as const
    })
    const providers = desired.credentials.map(({ provider }) => provider)
    const intent: Intent = {
      place: { ...place, runtime: 'openshell' },
      name,
      mark: randomWord(),
      port: spare.port,
      providers,
    }
    yield* begin(intent)

    const secrets = Object.fromEntries(desired.credentials.map(({ variable }) => [variable, randomWord()]))
    const trial = {
      deps,
      runtime: deps.runtime(place),
      intent,
      save,
      signal,
      desired,
      changed,
      imageRegistry,
      mocks,
      secrets,
      refused: {},
    }
    return ok(await tryEach(trial, options))
  })
  return new ResultAsync((async () => tried)().finally(() => Promise.all(opened.map((mock) => mock.close()))))
}

async function tryEach(trial: Trial, options: SelfTestOptions): Promise<Finding[]> {
  const { gateway, workspace } = trial.intent.place
  const findings: Finding[] = []
  for (const assumption of ASSUMPTIONS) {
    const { name, needs } = assumption
    const add = (finding: Pick<Finding, 'status' | 'message' | 'next' | 'because'>): void =>
      void findings.push({ assumption: name, gateway, workspace, ...finding })
    const lacking = findings.find((each) => needs.includes(each.assumption) && each.status !== 'ok')
    const because = lacking?.status === 'error' ? lacking.assumption : lacking?.because
    if (because) {
      add({ status: 'skipped', message: `not tried, because ${because} failed`, because })
      continue
    }
    if (!trial.signal?.aborted) options.tell?.(`... self-test on ${gateway}: ${name}`)
    const result = trial.signal?.aborted ? err(problem('', '')) : await assumption.test(trial)
    if (result.isOk()) add({ status: 'ok', message: result.value })
    // A wait that was cut short proves nothing.
    else if (trial.signal?.aborted) add({ status: 'skipped', message: 'not tried, because the run was interrupted' })
    else add({ status: result.error.severity, message: result.error.message, next: result.error.next ?? REPORT })
  }
  return findings
}
