import { readdirSync, realpathSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { compare } from '../../../reconcilers/model/values.ts'

const MAX_FILES = 100_000

/** The files below a folder in the order of their names, through links, and each folder only once. Throws on I/O. */
export function walk(root: string, skip: (path: string, isFolder: boolean) => boolean): string[] {
  const files: string[] = []
  const visited = new Set<string>()
  const visit = (folder: string): void => {
    if (visited.size === visited.add(realpathSync(folder)).size) return
    const entries = readdirSync(folder, { withFileTypes: true }).sort((a, b) => compare(a.name, b.name))
    for (const entry of entries) {
      const path = join(folder, entry.name)
      if (skip(path, entry.isDirectory())) continue
      // A broken link is an error: it may be all that is left of a folder of specs.
      const kind = entry.isSymbolicLink() ? statSync(path) : entry
      if (kind.isDirectory()) visit(path)
      else if (kind.isFile()) files.push(path)
      if (files.length > MAX_FILES) throw new Error(`it holds more than ${MAX_FILES} files`)
    }
  }
  visit(root)
  return files
}
