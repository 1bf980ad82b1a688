import { err } from 'neverthrow'
import type { Desired } from '../model/desired.ts'
import { configDrift, fileDrift, overriddenVariables } from '../compare/drift.ts'
import { problem } from '../model/problem.ts'
import { ifPresent } from '../model/observation.ts'
import { shown } from '../model/verbatim.ts'
import type { Change } from '../model/step.ts'
import { getOwn, same, valueAt } from '../model/values.ts'
import { isPlanned, propose, type Context, type ReconcilerResult } from './reconciler.ts'

// A value that we did not write may be a secret, so it is never shown.
const FOREIGN = '(set in the sandbox)'

/** The contents assumed for a sandbox that cannot be inspected yet. Drift is found once it runs. */
const assumed = (context: Context): Desired | undefined =>
  isEmpty(context) ? undefined : context.view.revisions.applied

const isEmpty = (context: Context): boolean => isPlanned(context, 'sandbox.create') && !context.view.record.carry

function reasonFor(context: Context, subject: string, changedInSpec: boolean): string {
  if (isEmpty(context)) return 'the sandbox is new'
  return changedInSpec ? 'the spec changed' : `${subject} was edited in the sandbox`
}

export function configuration(context: Context): ReconcilerResult {
  const { target, view } = context
  const { desired } = target
  const inside = ifPresent(view.inside)
  const owns = (path: string[]): boolean => view.record.owned.keys.some((key) => same(key, path))
  const dropped = view.record.owned.keys.filter((key) => !desired.config.some(({ path }) => same(key, path)))
  const previous = assumed(context)?.config ?? []
  const drifted = inside
    ? configDrift(desired, inside)
    : desired.config.filter((entry) => !previous.some((each) => same(each, entry)))
  if (dropped.length + drifted.length === 0 && desired.config.every(({ path }) => owns(path))) return propose()
  if (inside?.config.is === 'refused') {
    if (isPlanned(context, 'layout.repair')) return propose()
    const next = `Fix or remove the file with: sandkeeper exec ${desired.name}`
    return err(problem('config.unreadable', `the agent's configuration cannot be edited: ${inside.config.why}`, next))
  }

  const before = (path: string[]): string | undefined => {
    const ours = previous.find((entry) => same(entry.path, path))
    const live = inside?.config.is === 'parsed' ? valueAt(inside.config.data, path) : ours?.value
    return live === undefined ? undefined : ours && same(live, ours.value) ? shown(live) : FOREIGN
  }
  const changes: Change[] = [
    ...drifted.map(({ path, value }) => ({ what: path.join('.'), before: before(path), after: shown(value) })),
    ...dropped.map((path) => ({ what: path.join('.'), before: before(path) ?? '(unset)' })),
  ].filter((change: Change) => change.before !== change.after)
  return propose({
    kind: 'config.write',
    reason: reasonFor(context, 'the configuration', !same(previous, desired.config)),
    changes,
  })
}

export function files(context: Context): ReconcilerResult {
  const { target, view } = context
  const { desired } = target
  const inside = ifPresent(view.inside)
  const owned = view.record.owned.files
  const paths = Object.keys(desired.files)
  const dropped = owned.filter((path) => !getOwn(desired.files, path))
  const previous = assumed(context)?.files ?? {}
  const drifted = inside
    ? fileDrift(desired, inside)
    : paths.filter((path) => !same(getOwn(previous, path), desired.files[path]))
  if (dropped.length + drifted.length === 0 && paths.length === owned.length) return propose()

  for (const path of drifted) {
    const found = getOwn(inside?.files, path)
    if (found?.is !== 'refused' || isPlanned(context, 'layout.repair')) continue
    const next = `Move that path away with: sandkeeper exec ${desired.name}`
    return err(problem('files.refused', `${path} cannot be written: ${found.why}`, next))
  }
  const short = (file: object | undefined): string | undefined =>
    file && 'sha256' in file ? `sha256 ${String(file.sha256).slice(0, 8)}` : undefined
  const changes: Change[] = [
    ...drifted.map((what) => ({ what, before: short(getOwn(inside?.files, what)), after: short(desired.files[what]) })),
    ...dropped.map((what) => ({ what, before: short(getOwn(previous, what)) ?? '(ours)' })),
  ]
  const hashes = (all: Desired['files']): unknown => Object.entries(all).map(([path, file]) => [path, file.sha256])
  const reason = reasonFor(context, 'a managed file', !same(hashes(previous), hashes(desired.files)))
  return propose({ kind: 'files.write', reason, changes })
}

/** Comments out the lines of the agent's dotenv file that would override managed variables. */
export function dotenv(context: Context): ReconcilerResult {
  const { envFile } = context.target.desired.manifest
  const inside = ifPresent(context.view.inside)
  const overridden = inside && overriddenVariables(context.target.desired, inside)
  if (!overridden?.length) return propose()
  const changes = overridden.map((what) => ({ what, before: FOREIGN }))
  return propose({ kind: 'env.disarm', reason: `${envFile} would override what the spec sets`, changes })
}
