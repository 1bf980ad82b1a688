// Snapshots in folders. A file's name says what it is, and a hidden note beside it gives its lineage and its place in order.
import { existsSync, mkdirSync, readdirSync, renameSync, rmSync, statSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { type Static, Type } from 'typebox'
import { expired, isGood, type Snapshot } from '../../reconcilers/model/retention.ts'
import type { SnapshotTrigger } from '../../reconcilers/model/step.ts'
import { compare, digestOf, unique } from '../../reconcilers/model/values.ts'
import { readIfPresent, syncFolder, unlessMissing, writeAtomically } from '../state/disk.ts'
import { decode, encode } from '../util/format.ts'
import type { RenameRequest, SnapshotRequest } from './archives.ts'
import { judge, lastSoundCopies } from './soundness.ts'
import type { AddedSnapshot, SnapshotStore } from './store.ts'
import { verifyArchive, type ArchiveManifest } from './tar.ts'

const NAME =
  /^((\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d\.\d{3})Z-(manual|scheduled|before-restore|final)(-damaged)?)\.tar\.gz$/

const Flag = Type.Optional(Type.Boolean())
const Names = Type.Optional(Type.Array(Type.String()))
const Note = Type.Object({
  sequence: Type.Integer(),
  lineage: Type.Optional(Type.String()),
  provisional: Flag,
  ended: Flag,
  renamed: Flag,
  /** Its databases. */
  sound: Names,
  unsound: Names,
})
type Note = Static<typeof Note>

/** Keeps snapshots as files, in the state folder or in a Host's `snapshotDir`. */
export class FolderStore implements SnapshotStore {
  readonly #stateDir: string

  constructor(stateDir: string) {
    this.#stateDir = stateDir
  }

  use(root: string): void {
    if (this.#roots().includes(root)) return
    mkdirSync(root, { recursive: true, mode: 0o700 })
    writeAtomically(join(this.#stateDir, 'snapshot-folders', `${digestOf(root)}.json`), encode({ folder: root }))
  }

  names(): string[] {
    return unique(this.#roots().flatMap(entriesOf))
      .filter((name) => this.list(name).length > 0)
      .sort()
  }

  list(name: string, root?: string): Snapshot[] {
    const known = this.#roots()
    if (root && known.includes(root) && !statSync(root, { throwIfNoEntry: false })?.isDirectory())
      throw new Error(`snapshotDir ${root} is gone; mount its disk, or create the folder`)
    const folders = unique([...known, ...(root ? [root] : [])]).map((each) => join(each, name))
    return folders
      .flatMap((folder) => entriesOf(folder).flatMap((file) => describe(name, join(folder, file)) ?? []))
      .map((snapshot) => ({ snapshot, note: readNote(snapshot.file) }))
      .sort((a, b) => a.note.sequence - b.note.sequence || compare(a.snapshot.id, b.snapshot.id))
      .map(({ snapshot, note: { sequence, sound, ...note } }) => ({ ...snapshot, ...note }))
  }

  async add(
    { desired: { name, snapshots }, occasion, now, lineage }: SnapshotRequest,
    write: (staged: string) => Promise<void>,
  ): Promise<AddedSnapshot> {
    const earlier = this.list(name, snapshots.folder)
    if (snapshots.folder) this.use(snapshots.folder)
    const folder = join(snapshots.folder ?? join(this.#stateDir, 'snapshots'), name)
    const sequence = sequenceAfter(earlier)
    const provisional = (lineage?.provisional && occasion !== 'manual') || undefined
    const good = earlier
      .filter((each) => isGood(each) && (each.lineage === lineage?.id || each.file === lineage?.origin))
      .map(({ file }) => ({ file, sound: readNote(file).sound }))

    const { file, manifest } = await publish(folder, write, (written) => {
      const { sound, unsound, worse } = judge(written, good)
      const nameAt = (time: number): string => fileName(time, occasion, worse.length > 0)
      const databases = { sound, unsound: unsound.length > 0 ? unsound : undefined }
      // A clock that was set back must not write over a snapshot.
      let time = now
      while (existsSync(join(folder, nameAt(time)))) time++
      writeNote(join(folder, nameAt(time)), { sequence, lineage: lineage?.id, provisional, ...databases })
      return nameAt(time)
    })
    const all = this.list(name)
    const snapshot = all.find((each) => each.file === file)
    if (!snapshot) throw new Error(`${file} has vanished`)
    const soundness = judge(manifest, good)
    const spared = lastSoundCopies(soundness, good).map((each) => each.file)
    if (snapshots.keep && (occasion === 'manual' || occasion === 'scheduled'))
      for (const each of expired(all, lineage?.id, snapshots.keep))
        if (!spared.includes(each.file)) removeWithNote(each.file)
    return { snapshot, manifest, soundness }
  }

  rename({ from, to, folder, lineage }: RenameRequest): string[] {
    const present = this.list(to, folder)
    let sequence = sequenceAfter(present)
    const notes: string[] = []
    for (const { file } of this.list(from, folder)) {
      const moved = join(dirname(dirname(file)), to, basename(file))
      if (existsSync(moved)) {
        notes.push(`${file} stays, since ${moved} exists`)
        continue
      }
      writeNote(moved, { ...readNote(file), sequence: sequence++, renamed: true })
      renameSync(file, moved)
      syncFolder(dirname(moved))
      rmSync(noteOf(file), { force: true })
    }
    // What the sandbox has saved under its new name is newer than all of those.
    const recent = present.slice(present.findLastIndex(({ ended, occasion }) => ended || occasion === 'final') + 1)
    for (const { file } of recent.filter((each) => each.lineage === lineage && !each.renamed))
      writeNote(file, { ...readNote(file), sequence: sequence++ })
    return notes
  }

  remove(file: string): void {
    rmSync(file, { force: true })
  }

  endLineage(name: string): void {
    const newest = this.list(name).at(-1)
    if (newest && newest.occasion !== 'final') writeNote(newest.file, { ...readNote(newest.file), ended: true })
  }

  #roots(): string[] {
    const noted = join(this.#stateDir, 'snapshot-folders')
    const folders = entriesOf(noted).map(
      (file) => (JSON.parse(readIfPresent(join(noted, file)) ?? '') as { folder: string }).folder,
    )
    return unique([join(this.#stateDir, 'snapshots'), ...folders])
  }
}

const entriesOf = (folder: string): string[] =>
  existsSync(folder) && statSync(folder).isDirectory()
    ? readdirSync(folder).filter((name) => !name.startsWith('.'))
    : []

const noteOf = (file: string): string => join(dirname(file), `.${basename(file, '.tar.gz')}.json`)
const writeNote = (file: string, note: Note): void => writeAtomically(noteOf(file), encode(note))
const sequenceAfter = (snapshots: Snapshot[]): number =>
  Math.max(0, ...snapshots.slice(-1).map(({ file }) => readNote(file).sequence)) + 1

/** A snapshot without a note is older than all that have one. A note that cannot be read keeps its snapshot for good. */
function readNote(file: string): Note {
  const text = readIfPresent(noteOf(file))
  if (text === undefined) return { sequence: 0 }
  const { sequence, lineage, provisional, ended, renamed, sound, unsound } = decode(Note, text, file).unwrapOr<Note>({
    sequence: 0,
    lineage: 'unknown',
  })
  return { sequence, lineage, provisional, ended, renamed, sound, unsound }
}

function removeWithNote(file: string): void {
  for (const each of [file, noteOf(file)]) rmSync(each, { force: true })
}

const fileName = (now: number, occasion: SnapshotTrigger, damaged: boolean): string =>
  `${new Date(now).toISOString().replace(/[-:]/g, '')}-${occasion}${damaged ? '-damaged' : ''}.tar.gz`

function describe(sandbox: string, file: string): Snapshot | undefined {
  const [, id, year, month, day, hour, minute, second, occasion, damaged] = NAME.exec(basename(file)) ?? []
  const bytes = id === undefined ? undefined : unlessMissing(() => statSync(file).size)
  if (!id || bytes === undefined) return undefined
  const taken = Date.parse(`${year}-${month}-${day}T${hour}:${minute}:${second}Z`)
  return { sandbox, id, file, taken, occasion: occasion as SnapshotTrigger, damaged: damaged !== undefined, bytes }
}

/** Stages, reads back, and only then gives the file its name. The caller holds the sandbox's lock. */
export async function publish(
  folder: string,
  write: (staged: string) => Promise<void>,
  nameOf: (manifest: ArchiveManifest) => string,
): Promise<{ file: string; manifest: ArchiveManifest }> {
  mkdirSync(folder, { recursive: true, mode: 0o700 })
  const staged = join(folder, '.staged')
  try {
    rmSync(staged, { force: true })
    await write(staged)
    const manifest = await verifyArchive(staged)
    const file = join(folder, nameOf(manifest))
    renameSync(staged, file)
    syncFolder(dirname(file))
    return { file, manifest }
  } finally {
    rmSync(staged, { force: true })
  }
}
