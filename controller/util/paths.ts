// Resolves the paths in a spec.
import { existsSync } from 'node:fs'
import { homedir } from 'node:os'
import { resolve } from 'node:path'

const HOME = /^~(?=\/|$)/

export const expandHome = (path: string): string => path.replace(HOME, homedir)

/** A file in a folder that is really named `~` is still found. */
export const isInHome = (folder: string, path: string): boolean => HOME.test(path) && !existsSync(resolve(folder, path))

/** The absolute path of an input. `folder` holds the file that names it. */
export const resolvePath = (folder: string, path: string): string =>
  resolve(folder, isInHome(folder, path) ? expandHome(path) : path)
