// The sandbox's end of `cp`.
import * as fs from 'node:fs'
import { targetOf, unpackCopy } from '../archive/copy.ts'
import { isWithin } from '../archive/names.ts'
import { readTar } from '../archive/tar.ts'
import { errorMessage, GuestError } from '../shared/errors.ts'
import type { CopyDestination, Reply, Requests } from '../shared/protocol.ts'
import { realPath } from '../system/paths.ts'
import { sendTree } from './capture.ts'

const root = (): string => fs.realpathSync(realPath('/')).replace(/\/$/, '')

/** Where a sandbox is only a folder, a link in it can lead to the host's files. */
function guestPathOf(real: string): string {
  if (!isWithin(root(), real)) throw new Error('a link on the way leads out of the sandbox')
  return real.slice(root().length) || '/'
}

const onDisk = ({ path, name }: CopyDestination): CopyDestination => ({ path: realPath(path), name })

/** The path itself may be a link, and is followed. */
export function copyOut({ path }: Requests['copy.out'], frame: string): Promise<Reply<'copy.out'>> {
  if (!fs.existsSync(realPath(path))) throw new GuestError('copy.failed', 'there is no such file or folder')
  return sendTree(guestPathOf(fs.realpathSync(realPath(path))), frame)
}

export const locateCopy = ({ destination, isFolder }: Requests['copy.locate']): Reply<'copy.locate'> => ({
  path: guestPathOf(targetOf(onDisk(destination), isFolder)),
})

/** Each piece is deleted once it has been read, so that the sandbox needs little more room than the copy takes. */
export async function copyIn({ pieces, bytes, destination }: Requests['copy.in']): Promise<Reply<'copy.in'>> {
  const files = pieces.map(realPath)
  async function* joined(): AsyncIterable<Buffer> {
    for (const file of files) {
      yield* fs.createReadStream(file)
      fs.rmSync(file)
    }
  }
  try {
    if (!destination) return {}
    if (files.reduce((sum, file) => sum + fs.statSync(file).size, 0) !== bytes)
      throw new Error('the upload is incomplete')
    await unpackCopy(
      readTar(joined(), () => undefined),
      onDisk(destination),
    )
    return {}
  } catch (error) {
    throw new GuestError('copy.failed', errorMessage(error).replace(`${root()}/`, '/'))
  } finally {
    for (const file of files) fs.rmSync(file, { force: true })
  }
}
