// Specs from a remote repository. Where its newest commit cannot be had or used, the last good one stays in force.
import { existsSync, mkdtempSync, realpathSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join, relative } from 'node:path'
import { err, okAsync, type Result } from 'neverthrow'
import { distinct, isError, type Problem, problem, warning } from '../../../reconcilers/model/problem.ts'
import type { Records } from '../../../reconcilers/model/record.ts'
import { digestOf, getOwn, same } from '../../../reconcilers/model/values.ts'
import { EMPTY_SPECS, type LoadOptions, loadSpecs, type Specs } from '../specs/load.ts'
import { removedSandboxes } from '../specs/removed.ts'
import { gitSourceId } from '../specs/source.ts'
import { realDisk, unlessMissing } from '../../state/disk.ts'
import { readPins } from '../../state/pins.ts'
import { Store } from '../../state/store.ts'
import { memoize } from '../../util/result.ts'
import { atCommits, shortCommit } from './commit.ts'
import { type Fetched, Mirror } from './mirror.ts'
import { firstEscape, isAllowed, refusal, authorize } from './trust.ts'

export interface Remote {
  url: string
  ref: string
  /** The folder of specs within the repository. */
  path: string
  allow: string[]
  /** An absolute path. With it, only commits that are signed by a key in that file are used. */
  allowedSigners?: string
}

export class GitSource {
  readonly id: string
  readonly #remote: Remote
  readonly #options: LoadOptions
  readonly #store: Store
  readonly #key: string
  readonly #kept: Mirror
  /** The same as `#kept`, except in a run that must write nothing. */
  readonly #fetched: Mirror
  #newest?: Result<Fetched, Problem>

  constructor(
    remote: Remote,
    stateDir: string,
    { env, ...options }: LoadOptions & { writes: boolean; env: NodeJS.ProcessEnv },
  ) {
    this.id = gitSourceId(remote.url, remote.path)
    this.#remote = remote
    this.#options = options
    this.#store = new Store(realDisk(stateDir))
    const key = (this.#key = digestOf([this.id, remote.ref]).slice(0, 16))
    this.#kept = new Mirror(this.#store.disk, key, env)
    this.#fetched = options.writes
      ? this.#kept
      : new Mirror(realDisk(join(temporaryFolder(), digestOf(stateDir).slice(0, 16))), key, env)
  }

  /** Asks the remote, and says whether its answer has changed. */
  async fetch(): Promise<boolean> {
    const before = this.#newest
    const { url, ref, allowedSigners } = this.#remote
    this.#newest = await this.#fetched
      .fetch(url, ref, allowedSigners)
      .mapErr(({ message }) =>
        problem(
          'git.unreachable',
          `could not fetch ${ref} of ${this.id}: ${message}`,
          'Try the same URL with "git ls-remote".',
        ),
      )
    return !same(before?.unwrapOr(''), this.#newest.unwrapOr(''))
  }

  /** It fetches only the first time, so that a remote which hangs holds up nothing else. */
  async load(): Promise<Specs> {
    if (!this.#newest) await this.fetch()
    // A mere check is of the newest commit.
    const pin = await (this.#options.everyHost
      ? okAsync(undefined)
      : readPins(this.#store.disk).map((pins) => getOwn(pins, this.id)))
    const pinned = pin.unwrapOr(undefined)
    if (!pinned) return this.#use(pin.isErr() ? err(pin.error) : await this.#newestInPlace())
    const specs = await this.#use(await this.#fetched.checkOut(pinned, this.#remote.allowedSigners, this.#kept))
    const held = warning(
      'git.pinned',
      `the specs are pinned at ${shortCommit(pinned)}`,
      'To follow the repository again, run: sandkeeper unpin',
    )
    return { ...specs, sourceProblems: [...specs.sourceProblems, held] }
  }

  /** While another commit was pinned, the newest one's folder may have been removed. */
  async #newestInPlace(): Promise<Result<Fetched, Problem> | undefined> {
    const { commit, refusal } = this.#newest?.unwrapOr(undefined) ?? {}
    if (!commit || refusal || existsSync(this.#fetched.folderOf(commit))) return this.#newest
    return this.#fetched.checkOut(commit, this.#remote.allowedSigners, this.#fetched)
  }

  /** The specs of the commit that is wanted, or else of the last good one. */
  async #use(wanted: Result<Fetched, Problem> | undefined): Promise<Specs> {
    const { commit, refusal: unverified } = wanted?.unwrapOr(undefined) ?? {}
    const obstacle = wanted?.isErr() ? wanted.error : unverified
    const inForce = (specs: Specs, used?: string): Specs => ({
      ...specs,
      pull: { mirror: this.#key, commit: used, refused: used === commit ? undefined : commit },
    })
    const records = await this.#store.registry.read().unwrapOr<Records>(new Map())
    const good = await this.#kept.lastGood()
    const newest =
      commit && !obstacle ? await this.#at(this.#fetched, commit) : this.#unusable(obstacle ? [obstacle] : [])
    const errors = newest.problems.filter(isError)
    const faults = errors.length > 0 ? errors : removedSandboxes(newest, records).filter(isError)
    if (good.isErr())
      return inForce({ ...newest, sourceProblems: [good.error] }, errors.length > 0 ? undefined : commit)

    if (commit && faults.length === 0) {
      if (commit === good.value || this.#fetched !== this.#kept) return inForce(newest, commit)
      const marked = await this.#kept.markGood(
        commit,
        [...records.values()].map(({ source }) => source.root),
      )
      return inForce({ ...newest, sourceProblems: marked.isErr() ? [marked.error] : [] }, commit)
    }
    const root = commit && unlessMissing(() => realpathSync(this.#fetched.folderOf(commit)))
    const sourceProblems = faults.map((each) =>
      each.at && root ? { ...each, at: { ...each.at, file: relative(root, each.at.file) } } : each,
    )
    if (!good.value || good.value === commit) return inForce(this.#unusable(sourceProblems))
    // It may date from before --allowed-signers was given, or its signer may have been removed since.
    const verified = await this.#kept.verify(good.value, this.#remote.allowedSigners)
    if (verified.isErr()) return inForce(this.#unusable(distinct([...sourceProblems, verified.error])))
    const why = commit ? `commit ${shortCommit(commit)} cannot be used` : 'the remote cannot be reached'
    const kept = warning('git.last-good', `${why}, so ${shortCommit(good.value)} stays in force`)
    return inForce(
      { ...(await this.#at(this.#kept, good.value)), sourceProblems: [...sourceProblems, kept] },
      good.value,
    )
  }

  async #at(mirror: Mirror, commit: string): Promise<Specs> {
    const { path, allow } = this.#remote
    const root = unlessMissing(() => realpathSync(mirror.folderOf(commit)))
    const folder = root && join(root, path)
    if (!root || !folder || !existsSync(folder)) {
      return this.#unusable([
        problem('spec.path', `commit ${shortCommit(commit)} has no folder "${path}"`, 'Check --path.'),
      ])
    }
    const link = isAllowed(allow, 'files') ? undefined : firstEscape(folder, root)
    if (link) {
      return this.#unusable([
        { severity: 'error', ...refusal(`follow the link ${relative(root, link)}, which leads out of it`, 'files') },
      ])
    }
    const refused = new Set<string>()
    const vet: LoadOptions['vet'] = (found) => {
      const findings = authorize(found, root, allow)
      if (findings.length > 0) refused.add(found.document.kind)
      return findings
    }
    const specs = await loadSpecs([folder], { ...this.#options, sourceId: this.id, vet })
    // A watcher uses the Host of specs that have errors too, and would read its secrets.
    return refused.has('Host') ? this.#unusable(specs.problems) : atCommits(specs, () => commit)
  }

  #unusable(problems: Problem[]): Specs {
    return { ...EMPTY_SPECS, problems, sources: [this.id] }
  }
}

/** One for the whole process, so that a program which plans often does not collect folders and listeners. */
const temporaryFolder = memoize((): string => {
  const folder = mkdtempSync(join(tmpdir(), 'sandkeeper-'))
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }))
  return folder
})
