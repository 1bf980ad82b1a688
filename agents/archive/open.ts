import { createReadStream } from 'node:fs'
import { pipeline } from 'node:stream/promises'
import { createGunzip } from 'node:zlib'
import { type Entries, guarded } from './entry.ts'
import { readTar } from './tar.ts'

/** Each chunk is a trip to the thread pool. */
const CHUNK_BYTES = 1 << 20

/** The entries of one of our archives, by their paths in it. The controller and the helper read with the same code. */
export function openArchive(file: string): Entries {
  const bytes = createGunzip({ chunkSize: CHUNK_BYTES })
  pipeline(createReadStream(file, { highWaterMark: CHUNK_BYTES }), bytes).catch((error: Error) => bytes.destroy(error))
  return guarded(
    readTar(bytes, ({ path, type }) => {
      throw new Error(
        `the entry ${JSON.stringify(path.slice(0, 200))} is a ${type}, which sandkeeper never writes to an archive`,
      )
    }),
  )
}

/** An archive's manifest has the SHA-256 of each file: by its path below data/, and by its whole path for the others. */
export interface Checksums {
  files: Record<string, string>
  others?: Record<string, string>
}

export function checksumsOf(byPath: Map<string, string>): Required<Checksums> {
  const isData = ([path]: [string, string]): boolean => path.startsWith('data/')
  return {
    files: Object.fromEntries([...byPath].filter(isData).map(([path, sum]) => [path.slice('data/'.length), sum])),
    others: Object.fromEntries([...byPath].filter((each) => !isData(each))),
  }
}

export function matchesChecksums({ files, others = {} }: Checksums, byPath: Map<string, string>): boolean {
  const listed = [
    ...Object.entries(files).map(([path, sum]) => [`data/${path}`, sum] as const),
    ...Object.entries(others),
  ]
  return new Map(listed).size === byPath.size && listed.every(([path, sum]) => byPath.get(path) === sum)
}
