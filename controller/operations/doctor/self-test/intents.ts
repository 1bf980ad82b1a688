// The resources that a self-test is about to create. They are recorded first, so that the next run can clean up after a kill.
import { join } from 'node:path'
import { type Static, Type } from 'typebox'
import { ok } from 'neverthrow'
import type { AsyncResult } from '../../../util/result.ts'
import type { Disk } from '../../../state/disk.ts'
import { decode, encode } from '../../../util/format.ts'

const FILE = 'self-test.json'

export const Intent = Type.Object({
  place: Type.Object({ runtime: Type.Literal('openshell'), gateway: Type.String(), workspace: Type.String() }),
  name: Type.String({ pattern: '^selftest-[0-9a-f]{10}$' }),
  /** The value of the sandbox's label, which proves it ours. */
  mark: Type.String({ minLength: 16 }),
  id: Type.Optional(Type.String()),
  port: Type.Integer(),
  providers: Type.Array(Type.String({ pattern: '^sk-selftest-[0-9a-f]{10}-' })),
})
export type Intent = Static<typeof Intent>

export const intentFile = (disk: Disk): string => join(disk.root, FILE)

export const readIntents = (disk: Disk): AsyncResult<Intent[]> =>
  disk
    .read(FILE)
    .andThen((text) =>
      text === undefined
        ? ok([])
        : decode(Type.Object({ runs: Type.Array(Intent) }), text, intentFile(disk)).map(({ runs }) => runs),
    )

export const writeIntents = (disk: Disk, runs: Intent[]): AsyncResult<void> =>
  runs.length > 0 ? disk.write(FILE, encode({ runs })) : disk.remove(FILE)
