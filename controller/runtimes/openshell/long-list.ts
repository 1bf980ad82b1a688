// A list that takes several calls once it outgrows a page, and is then too dear to read for each sandbox.
import { ResultAsync } from 'neverthrow'
import type { AsyncResult } from '../../util/result.ts'
import { PAGE_SIZE } from './dialect.ts'

export interface LongList<T> {
  /** Whether the last reading took more than one page. */
  isLong(): boolean
  /** A reading that begins after this call, so that it shows all that the caller has done. */
  read(): AsyncResult<T[]>
}

/** A long list is read once at a time. All who ask meanwhile share the next reading. */
export function longList<T>(readPages: () => AsyncResult<T[]>): LongList<T> {
  let isLong = false
  let latest: AsyncResult<T[]> | undefined
  let next: AsyncResult<T[]> | undefined
  const begin = (): AsyncResult<T[]> => {
    next = undefined
    return readPages().andTee((all) => (isLong = all.length >= PAGE_SIZE))
  }
  return {
    isLong: () => isLong,
    read() {
      if (!isLong) return begin()
      next ??= new ResultAsync(Promise.resolve(latest).then(begin, begin))
      latest = next
      return next
    },
  }
}
