// Collects the warnings of an archive for its manifest, and turns them into notes for the user.
import { printable } from '../../agents/archive/names.ts'
import { nameOf } from '../../agents/archive/parts.ts'
import type { Parts, Remark } from '../../agents/shared/protocol.ts'
import type { About, ArchiveManifest } from './tar.ts'

type Found = Required<Pick<About, 'scrubbed' | 'leftOut' | 'damaged' | 'warnings' | 'databases'>>

/** Methods take guest paths. */
export class Findings {
  readonly found: Found = { scrubbed: [], leftOut: [], damaged: [], warnings: [], databases: {} }
  readonly #parts: Parts
  readonly #leftOut = new Set<string>()

  constructor(parts: Parts) {
    this.#parts = parts
  }

  scrubbed(path: string): void {
    this.found.scrubbed.push(nameOf(this.#parts, path))
  }

  leftOut(path: string, why: string): void {
    if (this.#leftOut.has(path)) return
    this.#leftOut.add(path)
    this.found.leftOut.push(`${nameOf(this.#parts, path)} (${why.replace(/[()]/g, '')})`)
  }

  remark({ path, is, why }: Remark): void {
    const name = nameOf(this.#parts, path)
    const { warnings, damaged, databases } = this.found
    if (is === 'missed' || is === 'special') return this.leftOut(path, why)
    if (is === 'changed') return void warnings.push(`${name} may be inconsistent: ${why}`)
    databases[name] = is
    if (is === 'withheld') this.leftOut(path, why)
    else if (is !== 'sound') warnings.push(`copied ${name} as it is: ${why}`)
    if (is === 'damaged') damaged.push(name)
  }
}

export const namesLeftOut = ({ leftOut }: Pick<ArchiveManifest, 'leftOut'>): string[] =>
  leftOut.map((what) => what.replace(/ \([^()]*\)$/, ''))

export const notesOf = ({ scrubbed, leftOut, damaged, warnings }: Pick<ArchiveManifest, keyof Found>): string[] =>
  [
    ...scrubbed.map((name) => `scrubbed secrets from ${name}`),
    ...leftOut.map((what) => `left out ${what}`),
    ...(warnings ?? damaged.map((name) => `copied ${name} as it is: it fails its integrity check`)),
  ].map(printable)
