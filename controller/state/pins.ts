import { join } from 'node:path'
import { Type } from 'typebox'
import { ok } from 'neverthrow'
import { decode, encode } from '../util/format.ts'
import type { AsyncResult } from '../util/result.ts'
import type { Disk } from './disk.ts'

const FILE = 'pins.json'
const Stored = Type.Object({ pins: Type.Record(Type.String(), Type.String({ pattern: '^[0-9a-f]{40,64}$' })) })

/** By source, the commit at which it is held. */
export type Pins = Record<string, string>

export const readPins = (disk: Disk): AsyncResult<Pins> =>
  disk
    .read(FILE)
    .andThen((text) =>
      text === undefined ? ok({}) : decode(Stored, text, join(disk.root, FILE)).map(({ pins }) => pins),
    )

export const writePins = (disk: Disk, pins: Pins): AsyncResult<void> =>
  Object.keys(pins).length > 0 ? disk.write(FILE, encode({ pins })) : disk.remove(FILE)
