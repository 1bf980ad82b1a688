// Our own copy of a remote repository: a bare mirror, a plain folder for each commit in use, and the last good one's name.
import { existsSync, mkdirSync, renameSync, rmSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { Type } from 'typebox'
import { ok, okAsync, ResultAsync } from 'neverthrow'
import type { Problem } from '../../../reconcilers/model/problem.ts'
import { type AsyncResult, tryAsync, nothing } from '../../util/result.ts'
import { type Disk, withLock } from '../../state/disk.ts'
import { decode, encode } from '../../util/format.ts'
import { git } from './git.ts'
import { verifyCommit } from './signers.ts'

const FETCH_MS = 120_000
const HEAD = 'refs/sandkeeper/pulled'
/** Keeps the last good commit in the mirror after a history is rewritten, so that it can be verified again. */
const GOOD = 'refs/sandkeeper/good'
const PINNED = 'refs/sandkeeper/pinned'
/** Another run may still be reading a younger folder. */
const KEEP_MS = 60 * 60_000
const Good = Type.Object({ commit: Type.String({ pattern: '^[0-9a-f]{40,64}$' }) })

export interface Fetched {
  commit: string
  /** Why its signature is not accepted. */
  refusal?: Problem
}

export class Mirror {
  readonly #disk: Disk
  readonly #key: string
  readonly #env: NodeJS.ProcessEnv

  constructor(disk: Disk, key: string, env: NodeJS.ProcessEnv) {
    this.#env = env
    this.#disk = disk
    this.#key = key
  }

  get #repository(): string {
    return this.folderOf('mirror.git')
  }

  /** Where a commit's files are, once it has been fetched. */
  folderOf(commit: string): string {
    return join(this.#disk.root, 'git', this.#key, commit)
  }

  /** Fails unless a key in the file `signers` has signed the commit. Without that file, every commit passes. */
  verify(commit: string, signers: string | undefined): AsyncResult<void> {
    return signers === undefined ? okAsync() : verifyCommit(this.#repository, commit, signers, this.#env)
  }

  /**
   * Gives the commit that `ref` now names, with its files in place unless it fails `verify`. A rewritten history is
   * followed.
   */
  fetch(url: string, ref: string, signers?: string): AsyncResult<Fetched> {
    const repository = this.#repository
    const inMirror = (...args: string[]): string[] => ['--git-dir', repository, '-c', 'gc.autoDetach=false', ...args]
    return withLock(this.#disk, `git-${this.#key}`, () =>
      (existsSync(join(repository, 'refs'))
        ? okAsync('')
        : git(['init', '--quiet', '--bare', '--template=', repository], {}, this.#env)
      )
        // Only a git that was killed leaves these, since we hold the lock.
        .andTee(() => [HEAD, GOOD].forEach((name) => rmSync(join(repository, `${name}.lock`), { force: true })))
        .andThen(() =>
          git(
            inMirror('fetch', '--quiet', '--no-tags', '--', url, `+${ref}:${HEAD}`),
            { timeoutMs: FETCH_MS },
            this.#env,
          ),
        )
        .andThen(() => git(inMirror('rev-parse', '--verify', `${HEAD}^{commit}`), {}, this.#env))
        .andThen((commit) => this.#verified(commit.trim(), signers, this)),
    )
  }

  /** Like `fetch`, for a commit that the mirror `from` has already. */
  checkOut(commit: string, signers: string | undefined, from: Mirror): AsyncResult<Fetched> {
    return withLock(this.#disk, `git-${this.#key}`, () => this.#verified(commit, signers, from))
  }

  /** The whole ids of the fetched commits that begin with these hexadecimal digits. */
  commitsStartingWith(digits: string): AsyncResult<string[]> {
    const ask = (...args: string[]): AsyncResult<string> => git(['--git-dir', this.#repository, ...args], {}, this.#env)
    return ask('rev-parse', `--disambiguate=${digits}`)
      .map((listed) => listed.split('\n').filter(Boolean))
      .andThen((ids) => ResultAsync.combine(ids.map((id) => ask('cat-file', '-t', id).map((type) => ({ id, type })))))
      .map((objects) => objects.flatMap(({ id, type }) => (type.trim() === 'commit' ? id : [])))
  }

  /** Keeps a pinned commit in the mirror after a history is rewritten. */
  keep(commit: string): AsyncResult<void> {
    return git(['--git-dir', this.#repository, 'update-ref', PINNED, commit], {}, this.#env).map(nothing)
  }

  #verified(commit: string, signers: string | undefined, from: Mirror): AsyncResult<Fetched> {
    return from
      .verify(commit, signers)
      .map((): Fetched => ({ commit }))
      .orElse((refusal) => ok({ commit, refusal }))
      .andThrough(({ refusal }) => (refusal ? ok() : this.#unpack(commit, from.#repository)))
  }

  lastGood(): AsyncResult<string | undefined> {
    const file = `git/${this.#key}/good.json`
    return this.#disk
      .read(file)
      .andThen((text) =>
        text ? decode(Good, text, join(this.#disk.root, file)).map(({ commit }) => commit) : ok(undefined),
      )
  }

  /** Also removes the folders of earlier commits, unless one of `roots` lies in them. */
  markGood(commit: string, roots: string[]): AsyncResult<void> {
    const isStale = (name: string): boolean =>
      /^[0-9a-f]+$/.test(name) &&
      name !== commit &&
      !roots.some((root) => root.includes(name)) &&
      Date.now() - (statSync(this.folderOf(name), { throwIfNoEntry: false })?.mtimeMs ?? 0) > KEEP_MS
    const folder = `git/${this.#key}`
    return withLock(this.#disk, `git-${this.#key}`, () =>
      git(['--git-dir', this.#repository, 'update-ref', GOOD, commit], {}, this.#env)
        .andThen(() => this.#disk.write(`${folder}/good.json`, encode({ commit })))
        .andThen(() => this.#disk.list(folder))
        .andThen((names) =>
          ResultAsync.combine(names.filter(isStale).map((name) => this.#disk.remove(`${folder}/${name}`))),
        )
        .map(nothing),
    )
  }

  /** The folder gets its name only once it is whole. */
  #unpack(commit: string, repository: string): AsyncResult<string> {
    if (existsSync(this.folderOf(commit))) return okAsync(commit)
    const staged = this.folderOf('staged')
    const files = join(staged, 'files')
    const options = { env: { GIT_INDEX_FILE: join(staged, 'index') }, timeoutMs: FETCH_MS }
    return tryAsync('state.io', `could not write ${staged}`, () => {
      rmSync(staged, { recursive: true, force: true })
      mkdirSync(files, { recursive: true, mode: 0o700 })
    })
      .andThen(() =>
        git(['--git-dir', repository, '--work-tree', files, 'read-tree', '--reset', '-u', commit], options, this.#env),
      )
      .andThen(() => tryAsync('state.io', `could not write ${staged}`, () => renameSync(files, this.folderOf(commit))))
      .map(() => commit)
  }
}
