import { isWithin } from './names.ts'
import { foldersToRead } from './parts.ts'

/** Why a snapshot leaves a path out. */
export const MOUNTED = 'a mount'

/** Those of a sandbox's mount points that lie among its data, and are no part of it. One that holds the home is. */
export function mountsAmongData(points: string[], home: string): string[] {
  const folders = foldersToRead(home)
  return [...new Set(points)].filter(
    (point) => !isWithin(point, home) && folders.some((folder) => point.startsWith(`${folder}/`)),
  )
}
