import { TOP, unpackCopy } from '../../../agents/archive/copy.ts'
import type { Entries } from '../../../agents/archive/entry.ts'
import { staysInside } from '../../../agents/archive/links.ts'
import type { CopyDestination, Remark } from '../../../agents/shared/protocol.ts'
import { orThrow } from '../../snapshots/capture-sources.ts'
import { readCapture } from '../../snapshots/frames.ts'
import type { SandboxHandle } from '../registered.ts'
import type { Tally } from './tally.ts'

/** Streams a path of the sandbox to this host, and gives the path that it took. Throws on failure. */
export async function copyOut(
  { runtime, subject }: SandboxHandle,
  path: string,
  destination: CopyDestination,
  tally: Tally,
): Promise<string> {
  const onRemark = ({ path: remarked, is, why }: Remark): void =>
    tally[is === 'missed' || is === 'changed' ? is : 'skipped'](remarked, why)
  const sent = readCapture(await orThrow(runtime.guestStream(subject.name, 'copy.out', { path })), onRemark)
  return unpackCopy(tally.counting(belowTop(sent, tally)), destination)
}

/** Puts the first entry at TOP. A link that leads out of the copy would lead to the host's files, and is dropped. */
async function* belowTop(entries: Entries, tally: Tally): Entries {
  let top: string | undefined
  for await (const entry of entries) {
    if (top !== undefined && !entry.path.startsWith(`${top}/`))
      throw new Error(`the sandbox sent ${JSON.stringify(entry.path.slice(0, 200))}, which was not asked for`)
    top ??= entry.path
    const moved = { ...entry, path: TOP + entry.path.slice(top.length) }
    if (entry.type !== 'symlink' || staysInside(moved)) yield moved
    else tally.skipped(entry.path, `it is a link to ${entry.target}, which may lead out of the copy`)
  }
}
