// Decides which data a sandbox starts on where its Host has a backup repository: its own, a backup's, or none for now.
import { err, ok, type Result } from 'neverthrow'
import { type Backup, type BackupSettings, shortId } from '../model/backup.ts'
import { historyOf, isSuperseded, type ListedBackup, rivalOf, type Takeover } from '../model/handover.ts'
import { ifPresent } from '../model/observation.ts'
import { isMissing, type ObservedState } from '../model/observed.ts'
import { problem, type Problem, warning } from '../model/problem.ts'
import { describeAge } from '../model/retention.ts'
import type { Context, PlanError } from './reconciler.ts'

export interface Arrival {
  /** Absent where the sandbox goes on as it is. */
  takeover?: Takeover
  /** Absent where it keeps the files that it has. */
  from?: ListedBackup
  problems?: Problem[]
}

type Decision = Result<Arrival, PlanError>

/** The code of a sandbox that another host has yet to hand over. */
export const WAITING = 'move.waiting'

export const describeBackup = ({ id, host, taken }: Backup, now: number): string =>
  `backup ${shortId(id)} from host ${host}, ${describeAge(taken, now)}`

/** The arrival that the plan works towards. It is empty where `admit` has refused the plan. */
export const arrivalOf = (context: Context): Arrival => decideArrival(context).unwrapOr({})

/** Fails where the sandbox must not be created or started. It goes by the state before the plan's steps. */
export function decideArrival(context: Context): Decision {
  const { target, observed, mode } = context
  const { backup: settings } = target
  const { handover } = observed.record
  if (!settings || target.movedTo) return ok({})
  if (mode.restore && !handover) return ok({})
  if (!handover && !isMissing(observed)) return whileInService(context, settings)

  const { backups } = observed
  if (!mode.declared || !backups) return withoutListing(context)
  if (backups.is === 'unknown') {
    const lacksKey = mode.dryRun && !mode.recover && backups.why.code === 'secret.needed'
    return lacksKey ? withoutKey(context, settings, backups.why) : withoutRepository(context, backups.why)
  }
  if (backups.is === 'absent' && expectsRepository(context)) {
    const next = 'Check backup.repository, and mount its disk. If it is gone for good, use --start-fresh.'
    const message = `there is no backup repository at ${settings.repository}`
    return comesBack(observed) ? ok({}) : refuse(observed, problem('recover.unreadable', message, next))
  }
  return fromListing(context, settings, ifPresent(backups) ?? [])
}

/** Then a missing repository is more likely a wrong path, or a disk that is not mounted, than a new one. */
function expectsRepository({ mode, observed: { record, clone } }: Context): boolean {
  const wasUsed = (record.lastBackup ?? record.handover?.backup) !== undefined
  return !mode.startFresh && (wasUsed || (mode.recover === true && !ifPresent(clone)?.returns))
}

/** Something else deleted the sandbox, and it has a snapshot of its own, so it needs no flag. */
function comesBack({ record, clone }: ObservedState): boolean {
  const { returns, recovers } = ifPresent(clone) ?? {}
  return !record.handover && returns === true && !recovers
}

/** A repository that cannot be read holds up no healing. */
function whileInService(context: Context, settings: BackupSettings): Decision {
  const { observed, mode } = context
  const listed = (observed.backups && ifPresent(observed.backups)) ?? []
  const { generation = Infinity } = ownLineage(observed, listed)
  return mode.declared && isSuperseded(listed, settings.host, generation)
    ? fromListing(context, settings, listed)
    : ok({})
}

/** A sandbox of the first release has no lineage in the registry, and one may have been created without a look at the repository. */
function ownLineage({ record }: ObservedState, listed: Backup[]): { id?: string; generation?: number } {
  const id = record.lineage?.id ?? listed.find((each) => each.id === record.lastBackup?.id)?.lineage
  return { id, generation: record.lineage?.generation ?? listed.findLast(({ lineage }) => lineage === id)?.generation }
}

function withoutListing({ target, observed, mode }: Context): Decision {
  const { handover, lastBackup } = observed.record
  if (!handover) {
    const message = 'the sandbox is missing, and has a backup'
    const isSafe = !lastBackup || ifPresent(observed.clone)?.returns
    return isSafe ? ok({}) : err(problem('recover.needed', message, 'Run "sandkeeper reconcile --recover".'))
  }
  if (!target.running && !mode.restore && !mode.restart) return ok({})
  const message = 'the sandbox has moved, or another host has taken it over, so its agent does not start here'
  return err(problem(WAITING, message, 'Run "sandkeeper reconcile", which says where it is.'))
}

/** A dry run may lack the secrets. It plans a missing sandbox as a new one. */
function withoutKey(context: Context, settings: BackupSettings, why: Problem): Decision {
  const unchecked = warning('recover.unchecked', `${why.message}, so this plan does not know of the sandbox's backups`)
  return context.observed.record.handover
    ? refuse(context.observed, unchecked)
    : fromListing(context, settings, []).map((arrival) => ({ ...arrival, problems: [unchecked] }))
}

function withoutRepository({ target, observed, mode }: Context, why: Problem): Decision {
  const { name } = target.desired
  const { handover } = observed.record
  const unread = `the backup repository cannot be read (${why.message})`
  const goOn = (message: string): Decision => ok({ problems: [warning('recover.unchecked', message, why.next)] })
  if (comesBack(observed)) return goOn(`${unread}, and may hold newer data`)
  const isAlone = target.source.host === undefined
  if (mode.startFresh && isAlone && !handover) return goOn(unread)

  const fresh = isAlone && !handover ? `To start without it, run: sandkeeper reconcile --start-fresh -n ${name}` : ''
  const message = `${unread}, so it is not known whether the sandbox's data is there`
  return refuse(observed, problem('recover.unreadable', message, [why.next, fresh].filter(Boolean).join(' ')))
}

function fromListing(context: Context, { host }: BackupSettings, listed: ListedBackup[]): Decision {
  const { target, observed, mode } = context
  const { handover } = observed.record
  const claim = target.source.host !== undefined
  const history = historyOf(listed, host)
  const newest = history.at(-1)
  const generation = Math.max(0, ...listed.map((each) => each.generation)) + 1
  const takeover: Takeover = { generation, previousHost: newest?.host, claim }

  if (!newest && !handover && !claim) return ok({ problems: nothingToRecover(context) })
  if (!newest) return ok({ takeover: unlessClaiming(observed, takeover), problems: nothingToRecover(context) })
  const holder = isMissing(observed) ? newest : otherHolder(observed, history)
  if (!holder) return ok({ takeover: unlessClaiming(observed, takeover) })
  if (mode.startFresh) {
    const message = `the sandbox does not start from ${describeBackup(holder, observed.now)}, which is kept`
    // Other specs may run an unrelated sandbox of this name, which must not count as taken over.
    const previousHost = claim ? holder.host : undefined
    return ok({ takeover: { ...takeover, previousHost }, problems: [warning('recover.skipped', message)] })
  }

  const usable = history.filter(({ id }) => !mode.corruptBackups?.includes(id))
  const best = usable.findLast(({ damaged }) => !damaged) ?? usable.at(-1)
  const isReleased = holder.occasion === 'move' && (claim || holder.movedTo === host) && usable.includes(holder)
  const snapshot = ifPresent(observed.clone)
  // It then starts from the newer of its snapshot and its backup.
  const returns = snapshot && comesBack(observed) && holder.host === host
  if (returns && (!best || best.taken <= snapshot.taken)) return ok({})

  const isRecorded = !returns && best?.host === host && isRecordedBackup(observed, best, holder)
  const isAllowed = mode.recover || returns || isRecorded || (best !== undefined && best.id === handover?.backup)
  const from = isReleased ? holder : isAllowed ? best : undefined
  if (!from) return refuse(observed, usable.includes(holder) ? undecided(context, host, holder) : corrupt(context))
  if (from.agent !== target.desired.agent) {
    const message = `${describeBackup(from, observed.now)}, is of a ${from.agent} agent, and the spec says ${target.desired.agent}`
    return refuse(observed, problem('recover.other-agent', message, `Change the spec back. ${toStartFresh(context)}`))
  }
  return ok({
    takeover,
    from,
    problems: [
      ...(isRecorded ? [describeVanished(observed, from)] : []),
      ...movedPorts(context, from),
      ...(isReleased ? [] : caveats(context, host, from, holder)),
    ],
  })
}

/**
 * Whether something else has deleted the sandbox, `backup` is the last one that the registry has recorded for its data,
 * and no other sandbox has taken over since. `newest` differs from `backup` where the later ones are damaged.
 */
function isRecordedBackup(observed: ObservedState, backup: Backup, newest: Backup): boolean {
  const { lastBackup, lineage, handover } = observed.record
  const isOwn = lastBackup?.id === backup.id && lastBackup.lineage === lineage?.id
  const isLatest = newest.lineage === backup.lineage && newest.generation === backup.generation
  return isMissing(observed) && !handover && isOwn && isLatest
}

const describeVanished = ({ now }: ObservedState, from: Backup): Problem =>
  warning('sandbox.vanished', `something else deleted the sandbox; it comes back from ${describeBackup(from, now)}`)

/** A claim that is under way keeps its generation. */
const unlessClaiming = ({ record }: ObservedState, takeover: Takeover): Takeover | undefined =>
  record.handover?.state === 'claiming' && record.sandbox?.id !== undefined ? undefined : takeover

/** The newest backup of the sandbox that has the data, unless that is the sandbox here. */
function otherHolder(observed: ObservedState, history: ListedBackup[]): ListedBackup | undefined {
  const { id, generation } = ownLineage(observed, history)
  const newest = history.at(-1)
  // Only the host whose claim has prevailed goes on to write other backups.
  if (newest && newest.lineage === id && newest.occasion !== 'claim' && newest.generation === generation)
    return undefined
  return rivalOf(history, id, generation)
}

const toStartFresh = ({ target, observed }: Context): string =>
  `To ${isMissing(observed) ? 'start empty' : 'go on with the data on this host'}, run: sandkeeper reconcile --start-fresh -n ${target.desired.name}`

function undecided(context: Context, host: string, holder: Backup): Problem {
  const { target, observed } = context
  const recover = `run "sandkeeper reconcile --recover -n ${target.desired.name}". ${toStartFresh(context)}`
  const newest = describeBackup(holder, observed.now)
  if (holder.host !== host && target.source.host !== undefined) {
    const message = `waiting for host ${holder.host} to stop the sandbox and write its last backup`
    return problem(
      WAITING,
      message,
      `Let ${holder.host} apply these specs. If that host is lost, to start from backup ${shortId(holder.id)}, ${recover}`,
    )
  }
  if (isMissing(observed))
    return problem('recover.needed', `this host lacks the sandbox, which has ${newest}`, `To recover it, ${recover}`)
  const message = `the sandbox has been recovered elsewhere, so its agent does not start here; the newest is ${newest}`
  return problem('recover.superseded', message, `To bring it back, stop it there, and ${recover}`)
}

function corrupt(context: Context): Problem {
  const next = `To start from an older one, if there is any, add --recover. ${toStartFresh(context)}`
  return problem('recover.corrupt', "the sandbox's newest backup is corrupt", next)
}

function movedPorts({ target: { ports, desired } }: Context, from: Backup): Problem[] {
  return Object.entries(ports).flatMap(([name, port]) => {
    const former = from.ports[name]
    const message = `port ${name} was ${former}, and is ${port} on this host`
    const next = `To keep the number, free it, and pin it with ports.${name}.`
    return former && former !== port && !desired.ports[name]?.pinned ? warning('recover.port', message, next) : []
  })
}

function caveats({ target, observed }: Context, host: string, from: Backup, holder: Backup): Problem[] {
  const { name } = target.desired
  const snapshot = observed.earlier.at(-1)
  return [
    from !== holder &&
      warning('recover.older', `backup ${shortId(holder.id)} is damaged, so the sandbox starts from an older one`),
    holder.host !== host &&
      warning(
        'recover.unreleased',
        `host ${holder.host} has not handed the sandbox over`,
        'If that host still runs, stop the agent there.',
      ),
    snapshot !== undefined &&
      snapshot.taken > from.taken &&
      warning(
        'recover.newer-snapshot',
        `snapshot ${snapshot.id}, ${describeAge(snapshot.taken, observed.now)}, is newer than the backup`,
        `To go on from it afterwards, run: sandkeeper snapshot restore ${name} ${snapshot.id}`,
      ),
  ].flatMap((each) => each || [])
}

/** The warning of `--recover` for a missing sandbox that has neither a backup nor a snapshot. */
export const nothingToRecover = ({ observed, mode }: Context): Problem[] =>
  mode.recover && isMissing(observed) && observed.clone.is === 'absent'
    ? [warning('recover.nothing', 'the sandbox has no backup and no snapshot, so it starts empty')]
    : []

function refuse(observed: ObservedState, why: Problem): Decision {
  const reason = why.code === WAITING ? 'another host has the sandbox' : 'it may have data in the backup repository'
  return err({ ...why, blocked: { kind: isMissing(observed) ? 'sandbox.create' : 'sandbox.start', reason } })
}
