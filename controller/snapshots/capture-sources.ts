import { mkdtempSync, rmSync } from 'node:fs'
import { writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join, posix } from 'node:path'
import { type Entries, PATH_MAX } from '../../agents/archive/entry.ts'
import { MOUNTED, mountsAmongData } from '../../agents/archive/mounts.ts'
import { among, encodeName } from '../../agents/archive/names.ts'
import { openArchive } from '../../agents/archive/open.ts'
import { carriedParts, guestPathOf, inScope } from '../../agents/archive/parts.ts'
import { type OtherEntry, readTar } from '../../agents/archive/tar.ts'
import type { CaptureRequest, Remark } from '../../agents/shared/protocol.ts'
import type { AsyncResult } from '../util/result.ts'
import type { ContainerEngine } from '../runtimes/runtime.ts'
import type { CaptureSource } from './archives.ts'
import { readCapture } from './frames.ts'
import { contentOf } from './spool.ts'

export interface Reading {
  name: string
  from: CaptureSource
  /** The file of the carried copy. */
  carried: string
  request: CaptureRequest
  onRemark(remark: Remark): void
}

export const isHelper = (from: CaptureSource): from is Extract<CaptureSource, { runtime: unknown }> =>
  from !== 'carried' && 'runtime' in from

/** A sandbox's entries, by their guest paths. Only the helper copies databases; elsewhere they come with their logs. */
export async function* readSandbox({ name, from, carried, request, onRemark }: Reading): Entries {
  if (isHelper(from))
    return yield* readCapture(await orThrow(from.runtime.guestStream(name, 'capture', request)), onRemark)
  const isExcluded = inScope(request.exclude)
  if (from === 'carried') {
    const parts = carriedParts(request.exclude.home)
    for await (const entry of openArchive(carried)) {
      const path = guestPathOf(parts, entry)
      if (path && !isExcluded(path)) yield { ...entry, path }
    }
  } else {
    const mounts = mountsAmongData(await orThrow(from.engine.mountsOf(from.container)), request.exclude.home)
    const isMounted = among(mounts)
    for (const path of mounts) onRemark({ path, is: 'special', why: MOUNTED })
    for (const folder of request.folders)
      yield* throughEngine(from, folder, (path) => isExcluded(path) || isMounted(path), onRemark)
  }
}

/** The engine sends a second name of a file as a hard link, which our format lacks. A second reading provides those. */
async function* throughEngine(
  { engine, container }: { engine: ContainerEngine; container: string },
  folder: string,
  isExcluded: (path: string) => boolean,
  onRemark: Reading['onRemark'],
): Entries {
  // Names start with the folder's own, but Podman leaves that out for the volume of a stopped container.
  const inFull = (path: string): string => {
    const [top = ''] = path.split('/', 1)
    if (top !== '' && top !== posix.basename(folder))
      throw new Error(`the engine sent ${JSON.stringify(path.slice(0, 200))}, which is not in ${folder}`)
    return folder + path.slice(top.length)
  }
  const isWanted = (path: string): boolean => {
    if (isExcluded(path)) return false
    const fits = encodeName(path).length < PATH_MAX
    if (!fits) onRemark({ path, is: 'missed', why: 'name too long' })
    return fits
  }
  const links = new Map<string, string[]>()
  const other = ({ type, target = '', ...entry }: OtherEntry): void => {
    const path = inFull(entry.path)
    if (!isWanted(path)) return
    if (type === 'link') links.set(target, [...(links.get(target) ?? []), path])
    else onRemark({ path, is: 'special', why: 'not a file, a folder or a link' })
  }
  for await (const entry of readTar(engine.copyOut(container, folder), other)) {
    const path = inFull(entry.path)
    if (isWanted(path)) yield { ...entry, path }
  }

  if (links.size === 0) return
  const scratch = mkdtempSync(join(tmpdir(), 'sandkeeper-'))
  try {
    for await (const entry of readTar(engine.copyOut(container, folder), () => undefined)) {
      const paths = links.get(entry.path) ?? []
      if (links.delete(entry.path)) await writeFile(join(scratch, 'content'), entry.body)
      for (const path of paths) yield { ...entry, path, body: contentOf(join(scratch, 'content')) }
    }
  } finally {
    rmSync(scratch, { recursive: true, force: true })
  }
  for (const path of [...links.values()].flat())
    onRemark({ path, is: 'missed', why: 'it was renamed while it was read' })
}

/** The value, or else throws the problem's message. */
export async function orThrow<T>(attempt: AsyncResult<T>): Promise<T> {
  const result = await attempt
  if (result.isErr()) throw new Error(result.error.message)
  return result.value
}
