// The alerts that no sandbox's record gives: specs that are not applied, and the rollout.
import { Type } from 'typebox'
import { ok, type Result, safeTry } from 'neverthrow'
import { isHostFailure } from '../../reconcilers/model/failure-codes.ts'
import type { Problem } from '../../reconcilers/model/problem.ts'
import type { Records } from '../../reconcilers/model/record.ts'
import { namesByStage, type Rollout } from '../../reconcilers/model/rollout.ts'
import { digestOf, unique } from '../../reconcilers/model/values.ts'
import { FAILED_STARTS } from '../../reconcilers/planner/rollback.ts'
import { haltProblem, listOf } from '../../reconcilers/status/rollout.ts'
import { shortCommit } from '../sources/git/commit.ts'
import { withLock } from '../state/disk.ts'
import { readRollout } from '../state/rollout.ts'
import { type Failure, readSyncFile } from '../state/sync.ts'
import { decode, encode } from '../util/format.ts'
import type { AsyncResult } from '../util/result.ts'
import type { Dependencies } from './dependencies.ts'
import { describeFailure, recoveryOf } from './sync.ts'
import { type AlertSettings, postAlert } from './webhook.ts'

const FILE = 'alarms.json'
/** By subject, a digest of what was last said of it. */
const Told = Type.Object({ alarms: Type.Record(Type.String(), Type.String()) })
/** A single fetch that fails is worth no alert. */
const UNREACHABLE_MS = 2 * 60_000

interface Alarm {
  /** Its alert is sent again only when this changes. */
  cause: unknown
  message: string
}

/** Without `digest`, the subject's alarm has ended. */
interface News {
  subject: string
  message: string
  digest?: string
}

/** Tells the webhook once of each new cause, and once when a subject recovers. Sandboxes with one message share an alert. */
export function raiseHostAlarms(
  { store: { disk, registry }, clock, host }: Dependencies,
  settings: AlertSettings,
): AsyncResult<void> {
  const standing = (): AsyncResult<{ told: Record<string, string>; news: News[] }> =>
    safeTry(async function* () {
      const text = yield* disk.read(FILE)
      const told = (text ? decode(Told, text, FILE).unwrapOr(undefined)?.alarms : undefined) ?? {}
      const { failures } = yield* readSyncFile(disk)
      const records = failures.some(({ sandbox }) => sandbox) ? await registry.read().unwrapOr(undefined) : undefined
      const stored = await readRollout(disk)
      // An outage has an alert of its own, and only hides the fault that was reported before it.
      const isMasked = (failure: Failure): boolean =>
        Object.hasOwn(told, subjectOf(failure)) && (isHostFailure(failure.code) || failure.code === 'sandbox.busy')
      const unmasked = failures.filter((failure) => !isMasked(failure))
      const alarms = new Map([...failureAlarms(unmasked, records, clock.now()), ...rolloutAlarms(stored)])
      // A subject whose new fault is worth no alert has not recovered.
      const failing = new Set(failures.map(subjectOf))
      const ended = Object.keys(told).filter((subject) => !alarms.has(subject) && !failing.has(subject))
      const risen = [...alarms].filter(([subject, { cause }]) => told[subject] !== digestOf(cause))
      const news = [
        ...risen.map(([subject, { cause, message }]) => ({ subject, message, digest: digestOf(cause) })),
        ...ended.map((subject) => ({ subject, message: endOf(subject, stored.unwrapOr(undefined)) })),
      ]
      return ok({ told, news })
    })

  const tell = (): AsyncResult<void> =>
    safeTry(async function* () {
      const { told, news } = yield* standing()
      for (const message of unique(news.map((each) => each.message))) {
        const alike = news.filter((each) => each.message === message)
        const names = alike.flatMap(({ subject }) => sandboxOf(subject) ?? []).sort()
        yield* postAlert(host, settings, names.length > 0 ? `${listOf(names)}: ${message}` : message)
        for (const { subject, digest } of alike) {
          if (digest) told[subject] = digest
          else delete told[subject]
        }
        yield* disk.write(FILE, encode({ alarms: told }))
      }
      return ok()
    })

  return standing().andThen(({ news }) => (news.length === 0 ? ok() : withLock(disk, 'alarms', tell)))
}

const subjectOf = ({ sandbox, source }: Failure): string => (sandbox ? `sandbox ${sandbox}` : `source ${source}`)
const sandboxOf = (subject: string): string | undefined => /^sandbox (.*)/.exec(subject)?.[1]

/** A sandbox's own Stalled alarm tells of a spec that was rolled back, and of an agent whose starts keep failing. */
const hasOwnAlarm = ({ code, sandbox = '' }: Failure, records?: Records): boolean =>
  ['spec.stalled', ...FAILED_STARTS, records?.get(sandbox)?.stalled?.code].includes(code)

function failureAlarms(failures: Failure[], records: Records | undefined, now: number): [string, Alarm][] {
  const isBrief = ({ code, since }: Failure): boolean =>
    code === 'git.unreachable' && now - Date.parse(since) < UNREACHABLE_MS
  return failures
    .filter((failure) => !hasOwnAlarm(failure, records) && !isBrief(failure))
    .toReversed()
    .map((failure) => [
      subjectOf(failure),
      { cause: [failure.code, failure.commit], message: describeFailure(failure) },
    ])
}

function rolloutAlarms(stored: Result<Rollout | undefined, Problem>): [string, Alarm][] {
  if (stored.isErr())
    return [['rollout', { cause: stored.error.code, message: `no rollout can go on: ${stored.error.message}` }]]
  const rollout = stored.value
  if (!rollout || rollout.state === 'complete') return []
  const { started, commit, halt } = rollout
  const stages = namesByStage(rollout)
  const where = commit ? ` at commit ${shortCommit(commit)}` : ''
  const message = halt
    ? `${haltProblem(halt).message}${commit ? ` (commit ${shortCommit(commit)})` : ''}`
    : `a rollout is under way${where}, in ${stages.length} ${stages.length === 1 ? 'stage' : 'stages'}: ${listOf(stages.flat())}`
  // Its size is not known until its first stage begins.
  return halt || rollout.stages.length > 0
    ? [['rollout', { cause: [started, halt?.sandbox, halt && commit], message }]]
    : []
}

function endOf(subject: string, rollout: Rollout | undefined): string {
  if (subject !== 'rollout') return `recovered: ${recoveryOf({ sandbox: sandboxOf(subject) })}`
  if (!rollout) return 'the rollout has ended, since no change is left to it'
  const where = rollout.commit ? ` at commit ${shortCommit(rollout.commit)}` : ''
  return `the rollout ${rollout.state === 'complete' ? 'is complete' : 'starts again'}${where}`
}
