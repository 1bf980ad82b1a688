// The kernel says what is mounted, and not the spec: the spec may have changed since, and the agent can rename a folder
// above a mount.
import { mountsAmongData } from '../archive/mounts.ts'
import { isWithin, printable } from '../archive/names.ts'
import { SET_ASIDE } from '../shared/layout.ts'
import { mountsBelow } from '../system/mounts.ts'
import { realPath } from '../system/paths.ts'
import type { Merge } from './merge.ts'

/** The guest paths of the mounts that no snapshot, restore or repair enters. */
export const mountsOf = (home: string): string[] => mountsAmongData(mountsBelow(realPath('/')), home)

/** The same restore, which touches none of these mounts. What a mount would hide is put beside it. */
export function aroundMounts(plan: Merge, mounts: string[]): Merge {
  let { items } = plan
  const notes = [...plan.notes]
  for (const mount of mounts) {
    const hidden = items.find(({ path, type }) => isWithin(path, mount) && (path === mount || type !== 'directory'))
    if (!hidden) continue
    const top = hidden.path
    if (hidden.type === 'directory' && !items.some(({ path }) => path.startsWith(`${top}/`))) {
      items = items.filter((item) => item !== hidden)
      continue
    }
    let aside = `${top}${SET_ASIDE}${plan.mark}`
    while (items.some(({ path }) => path === aside)) aside += '-2'
    items = items.map((item) =>
      isWithin(top, item.path) ? { ...item, path: aside + item.path.slice(top.length) } : item,
    )
    notes.push(printable(`${mount} is a mount, so what was saved of ${top} is now ${aside}`))
  }
  const remove = plan.remove.filter(({ path }) => !mounts.some((mount) => isWithin(mount, path)))
  return { ...plan, items, remove, notes, mounts }
}
