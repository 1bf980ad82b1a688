// The format of a backup: one tar, uncompressed and with no date of its own, so that restic stores only what changed.
// restic authenticates every byte, so the tar has no checksums. docs/backups.md describes it for users.
import { type Static, type TSchema, Type } from 'typebox'
import { collect, type Entries, type Entry, guarded } from '../../agents/archive/entry.ts'
import { guestPathOf, snapshotParts } from '../../agents/archive/parts.ts'
import { readTar, writeTar } from '../../agents/archive/tar.ts'
import type { Desired } from '../../reconcilers/model/desired.ts'
import { valueAt } from '../../reconcilers/model/values.ts'
import { ArchiveManifest, belowParts } from '../snapshots/tar.ts'
import { conform, parseJson } from '../util/format.ts'
import type { SandboxFacts } from './backups.ts'

export const VERSION = 1
/** The one file of restic's snapshot. */
export const TAR = 'sandbox.tar'
const FIRST = 'backup.json'
const LAST = 'findings.json'
const MAX_JSON_BYTES = 128 << 20

const Names = Type.Array(Type.String())
const Head = Type.Object({
  version: Type.Literal(VERSION),
  serverKey: Type.Optional(Type.String()),
  ports: Type.Record(Type.String(), Type.Integer()),
  owned: Type.Object({ keys: Type.Array(Names), files: Names }),
  spec: Type.Unsafe<Desired>(
    Type.Object({ name: Type.String(), agent: Type.String(), manifest: Type.Object({ home: Type.String() }) }),
  ),
})
const Tail = Type.Pick(ArchiveManifest, ['scrubbed', 'leftOut', 'damaged', 'warnings', 'databases'])
export type Tail = Static<typeof Tail>

/** Takes entries by their guest paths. `findings` is asked once they are through. */
export function writeBackup(facts: SandboxFacts, entries: Entries, findings: () => Tail): AsyncIterable<Buffer> {
  const json = (path: string, data: object): Entry => {
    const text = Buffer.from(`${JSON.stringify(data, null, 2)}\n`)
    return { path, type: 'file', mode: 0o600, mtimeMs: 0, size: text.length, body: [text] }
  }
  async function* all(): Entries {
    yield json(FIRST, { version: VERSION, ...facts })
    yield* belowParts(snapshotParts(facts.spec.manifest.home), entries, 0)
    yield json(LAST, findings())
  }
  return writeTar(guarded(all()))
}

/** Such a backup is not damaged. */
export class NewerFormat extends Error {}

export interface OpenBackup {
  facts: SandboxFacts
  /** By their guest paths. */
  entries: Entries
  /** Throws unless the entries have been read, and the backup is whole. */
  findings(): Tail
}

/** Throws on anything that is not this format. */
export async function readBackup(bytes: AsyncIterable<Buffer>): Promise<OpenBackup> {
  const refuse = ({ path }: { path: string }): never => {
    throw new Error(`it holds ${JSON.stringify(path.slice(0, 200))}, which is not part of the format`)
  }
  const all = guarded(readTar(bytes, refuse))[Symbol.asyncIterator]()
  const first = await all.next()
  if (first.done || first.value.path !== FIRST) throw new Error(`it does not start with ${FIRST}`)
  const { version, ...facts } = await readJson(Head, first.value)
  const parts = snapshotParts(facts.spec.manifest.home)
  let tail: Tail | undefined

  async function* entries(): Entries {
    for await (const entry of { [Symbol.asyncIterator]: () => all }) {
      if (entry.path === LAST) tail = await readJson(Tail, entry)
      else if (!Object.hasOwn(parts, entry.path)) yield { ...entry, path: guestPathOf(parts, entry) ?? refuse(entry) }
    }
  }
  const findings = (): Tail => {
    if (!tail) throw new Error(`it does not end with ${LAST}`)
    return tail
  }
  return { facts, entries: entries(), findings }
}

async function readJson<T extends TSchema>(schema: T, { path, size, body }: Entry): Promise<Static<T>> {
  if (size > MAX_JSON_BYTES) throw new Error(`its ${path} is too large`)
  const data = parseJson((await collect(body)).toString())
  const version = Number(valueAt(data.unwrapOr(undefined), ['version']))
  if (version > VERSION) throw new NewerFormat(`it has format version ${version}, from a newer sandkeeper`)
  const read = data.andThen((value) => conform(schema, value))
  if (read.isErr()) throw new Error(`its ${path} is damaged: ${read.error}`)
  return read.value
}
