import { join } from 'node:path'
import { ok } from 'neverthrow'
import { Rollout } from '../../reconcilers/model/rollout.ts'
import { decode, encode } from '../util/format.ts'
import type { AsyncResult } from '../util/result.ts'
import type { Disk } from './disk.ts'

const FILE = 'rollout.json'

/** The rollout in progress, or else the last one. */
export const readRollout = (disk: Disk): AsyncResult<Rollout | undefined> =>
  disk
    .read(FILE)
    .andThen((text) =>
      text === undefined
        ? ok(undefined)
        : decode(Rollout, text, join(disk.root, FILE)).map(
            ({ version, ...rest }: Rollout & { version?: number }) => rest,
          ),
    )

/** The caller holds the lock `rollout`. */
export const writeRollout = (disk: Disk, rollout: Rollout | undefined): AsyncResult<void> =>
  rollout ? disk.write(FILE, encode(rollout)) : disk.remove(FILE)
