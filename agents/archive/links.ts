import type { EntryHeader } from '../shared/protocol.ts'

/**
 * Whether a link leads to a path within the first folder of its own. Going up is allowed only at the start of a target,
 * since after another link ".." could lead anywhere.
 */
export function staysInside({ path, target = '' }: EntryHeader): boolean {
  const names = target.split('/').filter((name) => name !== '.' && name !== '')
  const ups = names.findLastIndex((name) => name === '..') + 1
  const depth = path.split('/').length - 1
  return !target.startsWith('/') && names.slice(0, ups).every((name) => name === '..') && ups < depth
}
