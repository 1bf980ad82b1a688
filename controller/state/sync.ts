// For each source of specs, the commit in force and whatever keeps its specs from being applied.
import { type Static, Type } from 'typebox'
import type { AsyncResult } from '../util/result.ts'
import { decode, encode } from '../util/format.ts'
import type { Disk } from './disk.ts'

const FILE = 'sync.json'
const Text = Type.Optional(Type.String())

const Failure = Type.Object({
  source: Type.String(),
  /** Absent for a fault in reading the specs. */
  sandbox: Text,
  commit: Text,
  code: Type.String(),
  message: Type.String(),
  next: Text,
  since: Type.String(),
})
const Sync = Type.Object({
  /** `mirror` names the folder of a pulled repository, under `git/`. */
  sources: Type.Array(Type.Object({ source: Type.String(), commit: Text, mirror: Text })),
  failures: Type.Array(Failure),
})
export type Failure = Static<typeof Failure>
export type Sync = Static<typeof Sync>

/** A missing or malformed file counts as empty, since the next run writes it anew. */
export const readSyncFile = (disk: Disk): AsyncResult<Sync> =>
  disk.read(FILE).map((text) => {
    const { sources = [], failures = [] } = (text ? decode(Sync, text, FILE).unwrapOr(undefined) : undefined) ?? {}
    return { sources, failures }
  })

/** The caller holds the lock `sync`. */
export const writeSyncFile = (disk: Disk, sync: Sync): AsyncResult<void> => disk.write(FILE, encode(sync))
