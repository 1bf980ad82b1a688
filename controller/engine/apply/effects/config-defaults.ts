import { err, ok, okAsync, safeTry } from 'neverthrow'
import { findMissingDefaults } from '../../../../reconcilers/compare/config-defaults.ts'
import { ifPresent } from '../../../../reconcilers/model/observation.ts'
import { editConfiguration, parseConfiguration } from '../../../config/edit.ts'
import type { AsyncResult } from '../../../util/result.ts'
import type { EffectContext } from '../effect.ts'

/**
 * Adds the manifest's default settings that the agent's configuration lacks. The spec does not own them, so a file that
 * cannot be edited fails no step, and the next launch tries again.
 */
export function writeConfigDefaults(io: EffectContext): AsyncResult<void> {
  const { runtime, name, view } = io
  const { desired } = io.target
  const { home, config: file } = desired.manifest
  const inside = ifPresent(view.inside)
  if (!file || !inside || inside.shield) return okAsync()
  if (findMissingDefaults(desired, view.capabilities, inside.config).length === 0) return okAsync()
  const reportSkipped = (): void => io.tell(`the default settings could not be added to ${file.file}`)

  return safeTry(async function* () {
    const content = yield* runtime.guest(name, 'file.read', { home, file: file.file })
    const missing = findMissingDefaults(desired, view.capabilities, parseConfiguration(file, content))
    if (missing.length === 0) return ok()
    const expected = content.is === 'file' ? content.text : null
    const edited = editConfiguration(file, expected ?? '', missing, [])
    if (edited === undefined) return ok(reportSkipped())
    const { swapped } = yield* runtime.guest(name, 'file.swap', { home, file: file.file, expected, content: edited })
    return ok(swapped ? undefined : reportSkipped())
  }).orElse((problem) => (problem.code === 'config.unreadable' ? ok(reportSkipped()) : err(problem)))
}
