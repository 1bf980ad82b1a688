import { statfsSync, statSync } from 'node:fs'
import { dirname } from 'node:path'
import { realPath } from '../system/paths.ts'
import type { Reply, Requests } from '../shared/protocol.ts'

export const measureRoom = ({ folders }: Requests['room']): Reply<'room'> => folders.map(realPath).map(roomAt)

function roomAt(folder: string): Reply<'room'>[number] {
  const stats = statSync(folder, { throwIfNoEntry: false })
  if (!stats) return roomAt(dirname(folder))
  const { blocks, bavail, bsize } = statfsSync(folder)
  // A file system that does not know its size says 0.
  return { device: stats.dev, freeBytes: blocks === 0 ? Number.MAX_SAFE_INTEGER : bavail * bsize }
}
