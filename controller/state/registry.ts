import { join } from 'node:path'
import { Type } from 'typebox'
import { err, errAsync, ok, okAsync, type Result, ResultAsync } from 'neverthrow'
import pLimit from 'p-limit'
import { problem, type Problem } from '../../reconcilers/model/problem.ts'
import { blankRecord, heldPorts, portHolders, type Records, SandboxRecord } from '../../reconcilers/model/record.ts'
import { sandboxName } from '../../reconcilers/spec/schema.ts'
import { weakMemoize, same } from '../../reconcilers/model/values.ts'
import type { AsyncResult } from '../util/result.ts'
import { type Disk, withLock } from './disk.ts'
import { conform, damaged, decode, FORMAT_VERSION } from '../util/format.ts'

const FILE = 'registry.json'
const Stored = Type.Object({ sandboxes: Type.Record(sandboxName, SandboxRecord, { additionalProperties: false }) })

type RecordUpdate = (record: SandboxRecord | undefined) => SandboxRecord | undefined

export class Registry {
  readonly #disk: Disk
  readonly #oneAtATime = pLimit(1)
  #last?: { text: string; records: Records }

  constructor(disk: Disk) {
    this.#disk = disk
  }

  read(): AsyncResult<Records> {
    return this.#disk.read(FILE).andThen((text): Result<Records, Problem> => {
      if (text === undefined) return ok(new Map())
      if (text === this.#last?.text) return ok(this.#last.records)
      const file = join(this.#disk.root, FILE)
      return decode(Stored, text, file).andThen(({ sandboxes }) => {
        const records = new Map(Object.entries(sandboxes))
        const clash = sharedPort(records)
        if (clash) return err(damaged(file, clash))
        this.#last = { text, records }
        return ok(records)
      })
    })
  }

  /** Changes one record under the registry's lock. A change that would give two sandboxes one port is refused. */
  update(name: string, change: RecordUpdate): AsyncResult<SandboxRecord | undefined> {
    return this.#locked((records) => this.#write(records, name, change(records.get(name))))
  }

  /** Moves a record to a name that has none, in one write. */
  rename(from: string, to: string, change: (record: SandboxRecord) => SandboxRecord): AsyncResult<unknown> {
    return this.#locked((before) =>
      renamable(before, from, to).asyncAndThen((record) => {
        const records = new Map(before)
        records.delete(from)
        return this.#write(records, to, change(record))
      }),
    )
  }

  /** Fails where `rename` would. */
  checkRename(from: string, to: string): AsyncResult<unknown> {
    return this.read().andThen((records) => renamable(records, from, to))
  }

  #locked<T>(work: (records: Records) => AsyncResult<T>): AsyncResult<T> {
    return new ResultAsync(
      this.#oneAtATime(async () => withLock(this.#disk, 'registry', () => this.read().andThen(work))),
    )
  }

  #write(before: Records, name: string, record: SandboxRecord | undefined): AsyncResult<SandboxRecord | undefined> {
    if (same(record, before.get(name))) return okAsync(record)
    const records = new Map(before)
    if (record) records.set(name, record)
    else records.delete(name)
    const clash =
      record &&
      !same(heldPorts(record), heldPorts(before.get(name) ?? blankRecord(record.place))) &&
      sharedPort(records)
    if (clash) return errAsync(problem('ports.collision', clash))
    const checked = record && conform(SandboxRecord, record)
    if (checked?.isErr()) return errAsync(problem('internal', `invalid record: ${checked.error}`))
    const text = textOf(records)
    return this.#disk.write(FILE, text).andThen(() => {
      this.#last = { text, records }
      return ok(record)
    })
  }
}

function renamable(records: Records, from: string, to: string): Result<SandboxRecord, Problem> {
  const record = records.get(from)
  if (records.has(to)) return err(problem('rename.taken', `the name ${to} is taken by a sandbox of this state folder`))
  return record ? ok(record) : err(problem('sandbox.unknown', `the registry holds no sandbox "${from}"`))
}

const entryOf = weakMemoize((record: SandboxRecord) => JSON.stringify(record, null, 2).replaceAll('\n', '\n    '))

/** Put together from each sandbox's own text, so that a change of one costs no work for the others. */
function textOf(records: Records): string {
  const lines = [...records].map(([name, record]) => `    "${name}": ${entryOf(record)}`).sort()
  return `{\n  "version": ${FORMAT_VERSION},\n  "sandboxes": {\n${lines.join(',\n')}\n  }\n}\n`
}

function sharedPort(records: Records): string | undefined {
  const holders = new Map<number, string>()
  for (const [port, name] of portHolders(records)) {
    if (holders.has(port)) return `${holders.get(port)} and ${name} cannot both hold port ${port}`
    holders.set(port, name)
  }
  return undefined
}
