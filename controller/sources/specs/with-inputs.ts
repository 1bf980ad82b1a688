// From a valid Sandbox document to all that it declares.
import { dirname } from 'node:path'
import { checkPolicy } from '../../../reconcilers/spec/check-policy.ts'
import { isError, type Problem } from '../../../reconcilers/model/problem.ts'
import type { Source } from '../../../reconcilers/model/record.ts'
import { effective } from '../../../reconcilers/spec/adopted.ts'
import { checkPresets } from '../../../reconcilers/spec/presets/check.ts'
import type { ValidSpec, Finding } from '../../../reconcilers/spec/valid-spec.ts'
import { asset } from '../../util/assets.ts'
import { memoize } from '../../util/result.ts'
import { readAgentConfig } from './config-values.ts'
import type { SpecDocument } from './documents.ts'
import { agentFileReader, type BuildContext, digestBuildContext, unreadable } from './inputs.ts'
import { mountsOf } from './mounted-folders.ts'
import { resolvePath } from '../../util/paths.ts'
import { policyFor, readPolicyFile } from './policy-file.ts'
import { presetFilesOf, readPresetFile } from './preset-files.ts'

export interface LoadedSpec extends ValidSpec {
  source: Source
  commit?: string
  /** Where the spec's relative paths start. */
  folder: string
  /** Its own file, and those of its policy and its presets. */
  inputs: string[]
  buildContext?: BuildContext
  /** `agentConfig` with its numbers as they were spelt. */
  writtenConfig?: unknown
}

interface Surroundings extends Pick<ValidSpec, 'agent' | 'host'> {
  readers: Readers
  /** The spec is only checked, and may be for another machine. */
  anyMachine: boolean
}

interface Readers {
  contextOf: typeof digestBuildContext
  policyAt: typeof readPolicyFile
  presetAt: typeof readPresetFile
  filesOf: ReturnType<typeof agentFileReader>
}

/** For one load. Each reads what several sandboxes name only once. */
export const newReaders = (): Readers => ({
  contextOf: memoize(digestBuildContext),
  policyAt: memoize(readPolicyFile),
  presetAt: memoize(readPresetFile),
  filesOf: agentFileReader(),
})

/** Reads what the spec names. Faults in the spec go to `findings`, and faults in a policy file to `problems`. */
export function withInputs(
  found: SpecDocument<'Sandbox'>,
  { agent, host, anyMachine, readers: { contextOf, policyAt, presetAt, filesOf } }: Surroundings,
  findings: Finding[],
  problems: Problem[],
): LoadedSpec {
  const { metadata } = found.document
  const spec = effective(found.document.spec)
  const folder = dirname(found.parsed.file)
  const config = readAgentConfig(spec, found.parsed, agent.manifest.config?.format, findings)
  const before = problems.length
  const { presets, files } = presetFilesOf({ ...found.document, spec }, folder, presetAt, { findings, problems })
  const loaded: LoadedSpec = {
    name: metadata.name,
    labels: metadata.labels ?? {},
    spec: config ? { ...spec, agentConfig: config.values } : spec,
    writtenConfig: config?.written,
    agent,
    host,
    policy:
      typeof spec.policy === 'string'
        ? policyFor(found.document, policyAt(resolvePath(folder, spec.policy)), findings, problems)
        : (spec.policy ?? {}),
    presetFiles: presets,
    files: filesOf(spec, folder, findings),
    mounts: mountsOf({ spec, host }, { file: found.parsed.file, anyMachine }, findings),
    source: found.source,
    folder,
    inputs: [
      found.parsed.file,
      ...(typeof spec.policy === 'string' ? [resolvePath(folder, spec.policy)] : []),
      ...files,
    ],
  }
  if (typeof spec.policy === 'object') {
    findings.push(...checkPolicy(spec.policy).map((each) => ({ ...each, path: ['policy', ...each.path] })))
  }
  // A policy file with a fault may have any shape.
  if (!problems.slice(before).some(isError)) findings.push(...checkPresets(loaded))

  const image = spec.image ?? agent.image ?? {}
  const build =
    typeof image === 'string'
      ? undefined
      : 'build' in image
        ? image.build
        : agent.builtIn && asset('dist', 'agents', spec.agent)
  try {
    return build && !spec.adopt ? { ...loaded, buildContext: contextOf(resolvePath(folder, build)) } : loaded
  } catch (error) {
    findings.push(unreadable(spec.image ? ['image', 'build'] : ['agent'], `${build}`, error))
    return loaded
  }
}
