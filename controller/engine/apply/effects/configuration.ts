import { Type } from 'typebox'
import { err, ok, okAsync, safeTry } from 'neverthrow'
import { problem } from '../../../../reconcilers/model/problem.ts'
import { same } from '../../../../reconcilers/model/values.ts'
import { editConfiguration, entriesOf, parseConfiguration, type WrittenEntry } from '../../../config/edit.ts'
import type { AsyncResult } from '../../../util/result.ts'
import { decode, encode } from '../../../util/format.ts'
import type { EffectContext } from '../effect.ts'
import { DISPLACED_KEYS } from '../../../../agents/shared/layout.ts'

const TRIES = 5

const Displaced = Type.Object({
  keys: Type.Array(
    Type.Object({ path: Type.Array(Type.String()), value: Type.Unknown(), written: Type.Optional(Type.Unknown()) }),
  ),
})

/** Reads, merges, and writes only if nobody else has written meanwhile. Otherwise it starts over with their version. */
export function writeConfiguration(io: EffectContext): AsyncResult<void> {
  const { runtime, name, target, view, mode } = io
  const { config: wanted, manifest } = target.desired
  const { home, config: file } = manifest
  const owned = view.record.owned.keys
  const dropped = owned.filter((key) => !wanted.some(({ path }) => same(key, path)))
  if (!file) return okAsync()

  return safeTry(async function* () {
    const restored = mode.rollback ? yield* readDisplaced(io, dropped) : []
    for (let tried = 0; tried < TRIES; tried++) {
      const content = yield* runtime.guest(name, 'file.read', { home, file: file.file })
      const parsed = parseConfiguration(file, content)
      if (parsed.is === 'refused') return err(problem('config.unreadable', parsed.why))

      const expected = content.is === 'file' ? content.text : null
      const text = expected ?? ''
      const taken = wanted.map(({ path }) => path).filter((path) => !owned.some((key) => same(key, path)))
      if (taken.length > 0 && !mode.rollback && view.record.applied)
        yield* writeDisplaced(io, entriesOf(file, text, taken))

      const edited = editConfiguration(file, text, [...restored, ...wanted], dropped)
      if (edited === text) return ok()
      if (edited === undefined) {
        const message = `${file.file} cannot be edited without changing keys that the spec does not own`
        const next = `It was left as it is. Make the change by hand, with: sandkeeper exec ${name}`
        return err(problem('config.unreadable', message, next))
      }
      const swap = { home, file: file.file, expected, content: edited }
      if ((yield* runtime.guest(name, 'file.swap', swap)).swapped) return ok()
    }
    return err(problem('config.contended', `something else keeps writing ${file.file}`, 'Stop it, and run again.'))
  })
}

function readDisplaced({ runtime, name, target }: EffectContext, paths: string[][]): AsyncResult<WrittenEntry[]> {
  return runtime
    .guest(name, 'file.read', { home: target.desired.manifest.home, file: DISPLACED_KEYS })
    .map((content) => {
      const stored =
        content.is === 'file' ? decode(Displaced, content.text, DISPLACED_KEYS).unwrapOr(undefined) : undefined
      return stored?.keys.filter((entry) => paths.some((path) => same(path, entry.path))) ?? []
    })
}

function writeDisplaced({ runtime, name, target }: EffectContext, entries: WrittenEntry[]): AsyncResult<unknown> {
  const content = encode({ keys: entries })
  return runtime.guest(name, 'file.swap', { home: target.desired.manifest.home, file: DISPLACED_KEYS, content })
}
