import { hash } from 'node:crypto'
import { join } from 'node:path'
import { type Static, type TSchema, Type } from 'typebox'
import { err, errAsync, ok, okAsync, ResultAsync, safeTry } from 'neverthrow'
import { oneOf } from '../../agents/shared/schema-parts.ts'
import { CheckStates } from '../../reconcilers/model/check-states.ts'
import { getVariantOf } from '../../reconcilers/model/definition.ts'
import { type Desired, launchSecrets } from '../../reconcilers/model/desired.ts'
import { problem } from '../../reconcilers/model/problem.ts'
import type { SandboxRecord } from '../../reconcilers/model/record.ts'
import { isStepKind } from '../../reconcilers/steps/rules.ts'
import type { Step } from '../../reconcilers/model/step.ts'
import { mapValues } from '../../reconcilers/model/values.ts'
import type { Journal, ObservedState } from '../../reconcilers/model/observed.ts'
import { type AsyncResult, nothing } from '../util/result.ts'
import { shareFile } from '../util/shared-files.ts'
import type { Disk } from './disk.ts'
import { decodeRevision, encodeRevision } from './revision-file.ts'
import { damaged, decode, encode } from '../util/format.ts'

export const CARRIED = 'carry.tar.gz'
const KEPT_IN_A_RENAME = ['server-key', 'alarms.json', 'backup.json']

const StoredJournal = Type.Object({
  purpose: oneOf('converge', 'destroy', 'undo'),
  steps: Type.Array(Type.Unsafe<Step>(Type.Object({ kind: Type.String() }))),
  at: Type.Integer({ minimum: 0 }),
})
const StoredChecks = Type.Object({ checks: CheckStates })
const StoredAlarms = Type.Object({ alarms: Type.Array(Type.String()) })

/** What the state folder keeps for one sandbox beside its registry row. Writers hold that sandbox's lock. */
export class SandboxFiles {
  readonly #disk: Disk
  readonly #folder: string
  /** A revision never changes, so the text that was checked once needs no second check. */
  readonly #checked = new Map<string, { sha256: string; desired: Desired }>()

  constructor(disk: Disk, name: string) {
    this.#disk = disk
    this.#folder = `sandboxes/${name}`
  }

  journal(): AsyncResult<Journal | undefined> {
    return this.#read('journal.json').andThen((text) => {
      if (text === undefined) return ok(undefined)
      return decode(StoredJournal, text, this.#path('journal.json')).andThen((journal) =>
        journal.steps.every(({ kind }) => isStepKind(kind))
          ? ok(journal)
          : err(damaged(this.#path('journal.json'), 'it names an unknown step')),
      )
    })
  }

  writeJournal(journal: Journal): AsyncResult<void> {
    return this.#write('journal.json', encode(journal, 0))
  }

  closeJournal(): AsyncResult<void> {
    return this.#disk.remove(`${this.#folder}/journal.json`)
  }

  revisions({ target, applied }: SandboxRecord): AsyncResult<ObservedState['revisions']> {
    return this.#revision(target).andThen((accepted) =>
      (applied?.revision === target ? okAsync(accepted) : this.#revision(applied?.revision)).map((worked) => ({
        target: accepted,
        applied: worked,
      })),
    )
  }

  saveRevision(revision: string, desired: Desired): AsyncResult<void> {
    return this.#write(`revisions/${revision}.json`, encodeRevision(revision, desired))
  }

  storedSecrets(): AsyncResult<string[]> {
    return this.#disk.list(`${this.#folder}/secrets`)
  }

  secret(digest: string): AsyncResult<string> {
    return this.#read(`secrets/${digest}`).andThen((value) =>
      value
        ? ok(value)
        : err(problem('secret.needed', 'a stored secret is missing', 'Reconcile where the secret can be read.')),
    )
  }

  saveSecret(digest: string, value: string): AsyncResult<void> {
    return this.#write(`secrets/${digest}`, value)
  }

  generatedKey(): AsyncResult<string | undefined> {
    return this.#read('server-key').map((key) => key?.trim() || undefined)
  }

  saveGeneratedKey(key: string): AsyncResult<void> {
    return this.#write('server-key', key)
  }

  serverKey({ serverKey, adopt }: Desired): AsyncResult<string> {
    if (serverKey) return this.secret(serverKey.digest)
    if (adopt)
      return errAsync(
        problem('secret.needed', 'an adopted agent has a key of its own', 'Set serverKey in the spec to that key.'),
      )
    return this.generatedKey().andThen((key) =>
      key
        ? ok(key)
        : err(
            problem('secret.needed', 'the server key is missing', 'Run "sandkeeper reconcile" to generate a new key.'),
          ),
    )
  }

  checks(): AsyncResult<CheckStates> {
    return this.#passing('checks.json', StoredChecks).map((stored) => stored?.checks ?? {})
  }

  saveChecks(checks: CheckStates): AsyncResult<void> {
    return this.#write('checks.json', encode({ checks }))
  }

  /** The alarms that were sent and are still active. */
  alarms(): AsyncResult<string[]> {
    return this.#passing('alarms.json', StoredAlarms).map((stored) => stored?.alarms ?? [])
  }

  saveAlarms(alarms: string[]): AsyncResult<void> {
    return this.#write('alarms.json', encode({ alarms }))
  }

  /** For files that the next round writes anew, so that a damaged one need not stop anything. */
  #passing<T extends TSchema>(file: string, schema: T): AsyncResult<Static<T> | undefined> {
    return this.#read(file).map((text) => (text ? decode(schema, text, file).unwrapOr(undefined) : undefined))
  }

  /** Drops the revisions and secrets that the record no longer leads to. */
  prune(record: SandboxRecord): AsyncResult<void> {
    const disk = this.#disk
    const folder = this.#folder
    const revisions = this.revisions(record)
    return safeTry(async function* () {
      const { target, applied } = yield* revisions
      const secrets = [target, applied].flatMap((desired) => (desired ? launchSecrets(desired) : []))
      const keep = [`${record.target}.json`, `${record.applied?.revision}.json`, ...secrets.map(({ digest }) => digest)]
      for (const kind of ['revisions', 'secrets']) {
        const stale = (yield* disk.list(`${folder}/${kind}`)).filter((file) => !keep.includes(file))
        yield* ResultAsync.combine(stale.map((file) => disk.remove(`${folder}/${kind}/${file}`)))
      }
      // A copy that is not needed still holds credentials.
      if (record.spareCopy && !record.carry && (yield* disk.list(folder)).includes(CARRIED))
        yield* disk.remove(`${folder}/${CARRIED}`)
      return ok(nothing())
    })
  }

  /** Copies what belongs to the sandbox under any name: its key, its secrets, and the state of its alarms and backups. */
  copyTo(other: SandboxFiles): AsyncResult<unknown> {
    const copy = (file: string): AsyncResult<void> =>
      this.#read(file).andThen((text) => (text === undefined ? ok() : other.#write(file, text)))
    return this.storedSecrets().andThen((digests) =>
      ResultAsync.combine([...KEPT_IN_A_RENAME, ...digests.map((digest) => `secrets/${digest}`)].map(copy)),
    )
  }

  /** Removes all but the values that `import` wrote, which a spec names by their path. */
  removeOwn(): AsyncResult<void> {
    return this.#disk.list(this.#folder).andThen((entries) => {
      if (!entries.includes('imported')) return this.removeAll()
      const own = entries.filter((entry) => entry !== 'imported')
      return ResultAsync.combine(own.map((entry) => this.#disk.remove(`${this.#folder}/${entry}`))).map(nothing)
    })
  }

  removeAll(): AsyncResult<void> {
    return this.#disk.remove(this.#folder)
  }

  #revision(revision: string | undefined): AsyncResult<Desired | undefined> {
    if (!revision) return okAsync(undefined)
    const file = `revisions/${revision}.json`
    return this.#read(file).andThen((text) => {
      if (text === undefined) return err(damaged(this.#path(file), 'it is missing'))
      const checked = this.#checked.get(revision)
      const sha256 = hash('sha256', text)
      if (checked?.sha256 === sha256) return ok(checked.desired)
      return decodeRevision(revision, text, this.#path(file)).map((stored) => {
        // A built-in agent is run as this release knows it, also by the commands that read no specs.
        const desired = {
          ...stored,
          manifest: getVariantOf(stored)?.manifest ?? stored.manifest,
          files: mapValues(stored.files, shareFile),
        }
        this.#checked.set(revision, { sha256, desired })
        return desired
      })
    })
  }

  #path(file: string): string {
    return join(this.#disk.root, this.#folder, file)
  }

  #read(file: string): AsyncResult<string | undefined> {
    return this.#disk.read(`${this.#folder}/${file}`)
  }

  #write(file: string, content: string): AsyncResult<void> {
    return this.#disk.write(`${this.#folder}/${file}`, content)
  }
}
