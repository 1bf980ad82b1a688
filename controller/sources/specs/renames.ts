// What `renamedFrom` means beside the other specs and the registry.
import { type Problem, warning } from '../../../reconcilers/model/problem.ts'
import type { Records } from '../../../reconcilers/model/record.ts'
import type { Finding } from '../../../reconcilers/spec/valid-spec.ts'
import { nameOf, type SpecDocument } from './documents.ts'
import type { LoadedSpec } from './with-inputs.ts'

/** A name is either declared, or given up to one other spec. */
export function* renameClashes(all: SpecDocument[]): Generator<[SpecDocument, Finding]> {
  const sandboxes = all.filter(({ document }) => document.kind === 'Sandbox')
  const declared = new Map(sandboxes.map((found) => [nameOf(found), found]))
  const heirs = new Map<string, string>()
  for (const found of sandboxes) {
    const from = found.valid && found.document.kind === 'Sandbox' && found.document.spec.renamedFrom
    if (!from) continue
    const fault = (message: string, next: string): [SpecDocument, Finding] => [
      found,
      { path: ['spec', 'renamedFrom'], code: 'spec.rename', message, next },
    ]
    const [old, heir] = [declared.get(from), heirs.get(from)]
    if (old === found) {
      yield fault('renamedFrom names this sandbox itself', 'Put the new name in metadata.name, and the old one here.')
    } else if (old) {
      yield fault(
        `renamedFrom names ${from}, which ${old.source.file} still declares`,
        `Remove the spec of ${from}. If the rename is done, remove this field. For a copy, use cloneFrom.`,
      )
    } else if (heir) {
      yield fault(
        `${heir} is also renamed from ${from}`,
        'Keep the field in one of them, and use cloneFrom in the other.',
      )
    }
    heirs.set(from, nameOf(found))
  }
}

/**
 * Warns where a sandbox starts empty, or stays so, though the user may mean a rename. `orphans` are the sandboxes whose
 * specs are gone.
 */
export function renameWarnings(sandboxes: LoadedSpec[], records: Records, orphans: string[]): Problem[] {
  return sandboxes.flatMap(({ name, spec, source }): Problem[] => {
    const from = spec.adopt ? undefined : spec.renamedFrom
    const warn = (code: string, message: string, next: string): Problem[] => [
      { ...warning(code, message, next), sandbox: name },
    ]
    if (from && records.has(from)) {
      if (!records.has(name) || records.get(from)?.source.id !== source.id) return []
      return warn(
        'rename.exists',
        `renamedFrom names ${from}, but ${name} exists already, so ${from} is neither renamed nor pruned`,
        `To rename it, run "sandkeeper destroy ${name}" first. Otherwise remove the field.`,
      )
    }
    if (records.has(name) || spec.adopt) return []
    const fitting = orphans.filter((orphan) => {
      const record = records.get(orphan)
      return record?.source.id === source.id && record.sandbox?.shape.agent === spec.agent
    })
    if (fitting.length > 0) {
      return warn(
        'rename.suggested',
        `the sandbox is new, and does not get the data of ${fitting.join(' or ')}, whose spec is gone`,
        `If this is a rename, set ${fitting.map((each) => `"renamedFrom: ${each}"`).join(' or ')} in its spec.`,
      )
    }
    if (!from) return []
    return warn(
      'rename.unknown',
      `renamedFrom names ${from}, which this host does not manage, so nothing is renamed`,
      `If another tool created ${from}, adopt it first: see "sandkeeper import".`,
    )
  })
}
