import * as fs from 'node:fs'
import { basename, dirname } from 'node:path'
import { enter, modeOf, readStrictly, replaceFile } from './no-follow.ts'
import { ownUid } from '../system/paths.ts'
import type { InspectReply, MarkerRequest, Requests } from '../shared/protocol.ts'
import { errorCode, errorMessage } from '../shared/errors.ts'
import { portIn } from '../shared/marker.ts'

export function readMarker({ path, range }: MarkerRequest): InspectReply['marker'] {
  try {
    enter(dirname(path))
  } catch (error) {
    return errorCode(error) === 'ENOENT' ? { is: 'missing' } : { is: 'refused', why: errorMessage(error) }
  }
  const folder = fs.statSync('.')
  const invalid = (why: string): InspectReply['marker'] => ({ is: 'invalid', why })
  try {
    const file = readMarkerFile(path)
    if (!file) return { is: 'missing' }
    // A sandbox user that does not own the folder can change nothing about it.
    const isGiven = file.uid !== 0 && folder.uid !== file.uid
    if (!isGiven && folder.uid !== file.uid) return invalid(`${dirname(path)} is owned by uid ${folder.uid}`)
    if (!isGiven && modeOf(folder) !== 0o755)
      return invalid(`${dirname(path)} has mode ${modeOf(folder).toString(8)}, not 755`)
    const port = portIn(file.bytes)
    if (!port) return invalid(`${path} does not hold a port number`)
    if (port < range[0] || port > range[1]) return invalid(`${path} holds ${port}, outside ${range.join('-')}`)
    return { is: 'valid', port, owner: file.uid === 0 ? 'root' : 'user' }
  } catch (error) {
    return invalid(errorMessage(error))
  }
}

export const readMarkerFile = (path: string): ReturnType<typeof readStrictly> =>
  readStrictly(path, { owners: [0, ownUid()], mode: 0o444, maxBytes: 16 })

/** Takes ownership of the folder first, so that under root the agent cannot interfere with the write. */
export function publishMarker({ path, port }: Requests['marker.publish']): object {
  enter(dirname(path), { create: true })
  if (ownUid() === 0) fs.chownSync('.', 0, 0)
  if (fs.statSync('.').uid === ownUid()) fs.chmodSync('.', 0o755)
  // A planted folder is moved aside, not emptied: the agent may still be changing what is in it.
  if (fs.lstatSync(basename(path), { throwIfNoEntry: false })?.isDirectory()) {
    fs.renameSync(basename(path), fs.mkdtempSync('.planted-'))
  }
  replaceFile(path, `${port}\n`, 0o444)
  return {}
}
