// The archive format: a gzipped tar with a folder for each part, and last a manifest with the files' checksums.
import { createHash } from 'node:crypto'
import { createWriteStream } from 'node:fs'
import { pipeline } from 'node:stream/promises'
import { type Static, Type } from 'typebox'
import { collect, type Entries, type Entry, guarded, isHole } from '../../agents/archive/entry.ts'
import { staysInside } from '../../agents/archive/links.ts'
import { isWithin } from '../../agents/archive/names.ts'
import { checksumsOf, matchesChecksums, openArchive } from '../../agents/archive/open.ts'
import { archivePathOf } from '../../agents/archive/parts.ts'
import type { Parts, EntryHeader } from '../../agents/shared/protocol.ts'
import { writeTar } from '../../agents/archive/tar.ts'
import { ARCHIVE_MANIFEST } from '../../agents/shared/layout.ts'
import { oneOf } from '../../agents/shared/schema-parts.ts'
import { isObject } from '../../reconcilers/model/values.ts'
import { conform, parseJson } from '../util/format.ts'
import { gzipped } from './gzip.ts'

const VERSION = 2
const TOPS = ['data', 'workspace', 'home']
const MAX_MANIFEST_BYTES = 128 << 20
const DISK_BLOCK = 4096
const Strings = Type.Array(Type.String())
const Sums = Type.Record(Type.String(), Type.String())

/** Files are named as `nameOf` does. What is optional came with version 2. */
export const ArchiveManifest = Type.Object({
  version: Type.Integer({ minimum: 1 }),
  /** What data/ is: the agent's home in a snapshot, and the whole workspace in a carried copy. */
  holds: oneOf('home', 'workspace'),
  sandbox: Type.String(),
  agent: Type.String(),
  ownedKeys: Type.Array(Strings),
  scrubbed: Strings,
  /** Each is "NAME (why)". */
  leftOut: Strings,
  damaged: Strings,
  warnings: Type.Optional(Strings),
  /** The spec's `snapshots.exclude` at the time. */
  exclude: Type.Optional(Strings),
  databases: Type.Optional(Type.Record(Type.String(), oneOf('sound', 'unchecked', 'damaged', 'withheld'))),
  /** It was fetched from a backup, and its credentials are to be restored too. */
  whole: Type.Optional(Type.Boolean()),
  files: Sums,
  others: Type.Optional(Sums),
})
export type ArchiveManifest = Static<typeof ArchiveManifest>
export type About = Omit<ArchiveManifest, 'version' | 'files' | 'others'>

/** A folder for each part, dated `mtimeMs`, and then the entries, each moved from its guest path into one of those. */
export async function* belowParts(parts: Parts, entries: Entries, mtimeMs: number): Entries {
  for (const path of Object.keys(parts)) yield { path, type: 'directory', mode: 0o700, mtimeMs, size: 0, body: [] }
  for await (const entry of entries) {
    const path = archivePathOf(parts, entry.path)
    if (!path) throw new Error(`the sandbox sent ${JSON.stringify(entry.path.slice(0, 200))}, which was not asked for`)
    if (entry.type !== 'directory' && isWithin(entry.path, parts.data)) throw new Error(`${entry.path} is not a folder`)
    if (!(path in parts)) yield { ...entry, path, body: entry.type === 'file' ? entry.body : [] }
  }
}

/** Takes entries by their guest paths. `describe` is asked once they are through. */
export async function writeArchive(file: string, parts: Parts, entries: Entries, describe: () => About): Promise<void> {
  const sums = new Map<string, string>()
  const mtimeMs = Date.now()

  async function* hashed(path: string, body: Entry['body']): AsyncIterable<Buffer> {
    const sum = createHash('sha256')
    for await (const chunk of body) yield (sum.update(chunk), chunk)
    sums.set(path, sum.digest('hex'))
  }
  async function* all(): Entries {
    for await (const entry of belowParts(parts, entries, mtimeMs))
      yield entry.type === 'file' ? { ...entry, body: hashed(entry.path, entry.body) } : entry
    const manifest: ArchiveManifest = { version: VERSION, ...describe(), ...checksumsOf(sums) }
    const text = Buffer.from(`${JSON.stringify(manifest, null, 2)}\n`)
    yield { mtimeMs, path: ARCHIVE_MANIFEST, type: 'file', mode: 0o600, size: text.length, body: [text] }
  }
  await pipeline(gzipped(writeTar(guarded(all()))), createWriteStream(file, { mode: 0o600, flush: true }))
}

export interface Contents {
  manifest: ArchiveManifest
  /** By their paths in the archive, each with about the room that it takes once it is unpacked. */
  entries: (Pick<EntryHeader, 'path' | 'type'> & { diskBytes: number })[]
}

/** Reads all of an archive, and throws unless every path is safe and every checksum right. */
export async function readArchive(file: string): Promise<Contents> {
  const entries: Contents['entries'] = []
  const sums = new Map<string, string>()
  let escaping: string | undefined
  let text: string | undefined
  for await (const entry of openArchive(file)) {
    const { path, type, size, body } = entry
    if (path === ARCHIVE_MANIFEST && type === 'file' && size <= MAX_MANIFEST_BYTES) {
      text = (await collect(body)).toString()
      continue
    }
    if (!path.includes('/') && !(TOPS.includes(path) && type === 'directory'))
      throw new Error(`the archive holds ${JSON.stringify(path.slice(0, 200))}, which is not part of the format`)
    if (type === 'symlink' && !staysInside(entry)) escaping ??= path
    const sum = createHash('sha256')
    let diskBytes = DISK_BLOCK
    for await (const chunk of body) {
      sum.update(chunk)
      if (!isHole(chunk)) diskBytes += chunk.length
    }
    if (type === 'file') sums.set(path, sum.digest('hex'))
    entries.push({ path, type, diskBytes })
  }
  if (text === undefined) throw new Error(`the archive has no ${ARCHIVE_MANIFEST}`)
  const manifest = readManifest(text)
  if (manifest.version === 1 && manifest.holds === 'home' && escaping)
    throw new Error(`the link ${JSON.stringify(escaping)} leads out of the home, which format version 1 does not allow`)
  if (!matchesChecksums(manifest, sums)) throw new Error("the archive's files do not match their checksums")
  return { manifest, entries }
}

export const verifyArchive = async (file: string): Promise<ArchiveManifest> => (await readArchive(file)).manifest

function readManifest(text: string): ArchiveManifest {
  const data = parseJson(text)
  if (data.isOk() && isObject(data.value) && Number(data.value.version) > VERSION)
    throw new Error(`the archive has format version ${Number(data.value.version)}, from a newer sandkeeper`)
  const manifest = data.andThen((value) => conform(ArchiveManifest, value))
  if (manifest.isErr()) throw new Error(`${ARCHIVE_MANIFEST} is damaged: ${manifest.error}`)
  return manifest.value
}
