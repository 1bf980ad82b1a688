import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { err, ok, type Result } from 'neverthrow'
import { problem, warning, type Problem } from '../../../reconcilers/model/problem.ts'
import type { Records, SandboxRecord } from '../../../reconcilers/model/record.ts'
import type { Specs } from './load.ts'
import { renameWarnings } from './renames.ts'

/** Our sandboxes that a complete, valid load of their own source no longer declares, and what may be their renames. */
export function removedSandboxes(specs: Specs, records: Records): Problem[] {
  const removed = undeclared(specs, records)
  const orphans = removed.flatMap(({ code, sandbox }) => (code === 'spec.removed' && sandbox ? sandbox : []))
  return [...removed, ...renameWarnings(specs.sandboxes, records, orphans)]
}

function undeclared(specs: Specs, records: Records): Problem[] {
  const declared = new Set([
    ...[...specs.sandboxes, ...specs.elsewhere].map(({ name }) => name),
    ...specs.sandboxes.flatMap(({ spec }) => spec.renamedFrom ?? []),
  ])
  const withSpecs = new Set(specs.found.map(({ source }) => join(source.root, source.file)))
  return [...records].flatMap(([sandbox, { source }]): Problem[] => {
    const root = specs.complete.find(({ id }) => id === source.id)?.root
    if (root === undefined) return []
    if (source.host && specs.hostName !== source.host && !specs.hostIsNamed) {
      const message = `this machine applied Host ${source.host}, which the specs no longer declare`
      const next = `Restore the Host. If it was only renamed, add: --host ${specs.hostName ?? 'NAME'}`
      return [{ ...problem('host.gone', message, next), sandbox }]
    }
    const files = [...(declared.has(sandbox) ? [] : [source.file]), ...source.uses].map((file) => join(root, file))
    const file = files.find((each) => !withSpecs.has(each) && existsSync(each))
    if (file) {
      const next = 'Restore the spec, or delete the file if you mean to remove what it declared.'
      const emptied = problem('spec.emptied', `this file held a spec that ${sandbox} needs, and now holds none`, next)
      return [{ ...emptied, sandbox, at: { file, line: 1, column: 1 } }]
    }
    if (declared.has(sandbox)) return []
    const miss = specs.nearMisses.find(({ words }) => words.has(sandbox))
    if (miss) {
      const message = "the sandbox's spec is gone, but this skipped text names the sandbox, so it is not pruned"
      const next = `Fix that text, or delete the sandbox with: sandkeeper destroy ${sandbox}`
      return [{ ...warning('spec.unsure', message, next), sandbox, at: miss.warning.at }]
    }
    const spared = whySpared(records.get(sandbox))
    const next = spared
      ? `The sandbox is ${spared}, so it is never pruned.`
      : `To delete the sandbox, add --prune, or run: sandkeeper destroy ${sandbox}`
    return [{ ...warning('spec.removed', "the sandbox's spec is gone", next), sandbox }]
  })
}

/** Of the sandboxes whose specs are gone, those that `--prune` may delete. */
export function prunable(specs: Specs, removed: Problem[], records: Records): Result<string[], Problem> {
  const names = removed.flatMap(({ code, sandbox }) => (code === 'spec.removed' && sandbox ? sandbox : []))
  const declaring = new Set([...specs.sandboxes, ...specs.elsewhere].map(({ source }) => source.id))
  if (names.some((name) => !declaring.has(records.get(name)?.source.id ?? ''))) {
    const message = '--prune refuses a folder that declares no sandbox, since that is usually a mistake'
    return err(problem('prune.empty', message, 'To delete them all, use "sandkeeper destroy".'))
  }
  return ok(names.filter((name) => !whySpared(records.get(name))))
}

function whySpared(record: SandboxRecord | undefined): string | undefined {
  if (record?.adopted) return 'adopted'
  return record?.protect ? 'protected' : record?.paused.spec || record?.paused.operator ? 'paused' : undefined
}
