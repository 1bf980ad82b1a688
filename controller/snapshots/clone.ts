import { matcher } from '../../agents/shared/glob.ts'
import { definitionOf } from '../../reconcilers/model/definition.ts'
import type { Desired } from '../../reconcilers/model/desired.ts'
import type { Runtime } from '../runtimes/runtime.ts'
import { orThrow } from './capture-sources.ts'
import type { ArchiveManifest } from './tar.ts'

/** Pauses the scheduled jobs that came with another sandbox's snapshot, since that sandbox still runs them. Gives notes. */
export async function pauseJobs(
  runtime: Runtime,
  desired: Desired,
  saved: Pick<ArchiveManifest, 'sandbox' | 'files'>,
  now: number,
): Promise<string[]> {
  const cron = definitionOf(desired)?.cron
  if (!cron) return []
  const { name, manifest } = desired
  const notes: string[] = []
  for (const file of Object.keys(saved.files).filter(matcher(cron.files))) {
    const place = { home: manifest.home, file }
    const found = await orThrow(runtime.guest(name, 'file.read', place))
    if (found.is === 'missing') continue
    const paused = found.is === 'file' ? cron.pause(found.text, `cloned from ${saved.sandbox}`, now) : found
    if ('why' in paused)
      notes.push(`could not pause the jobs in ${file}, so both sandboxes may run them: ${paused.why}`)
    else if (paused.count > 0) {
      await orThrow(runtime.guest(name, 'file.swap', { ...place, content: paused.text }))
      notes.push(`paused the jobs in ${file} (${paused.count}); resume one with "${cron.resume}"`)
    }
  }
  return notes
}
