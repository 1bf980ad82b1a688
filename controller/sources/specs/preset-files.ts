// The files under `network.presets`, which have NemoClaw's format.
import { basename, extname } from 'node:path'
import { type Static, Type } from 'typebox'
import { closed, mapOf } from '../../../agents/shared/schema-parts.ts'
import { type Endpoint, Rule } from '../../../reconcilers/model/policy.ts'
import { isError, type Problem } from '../../../reconcilers/model/problem.ts'
import { checkEndpoints } from '../../../reconcilers/spec/check-policy.ts'
import { isPresetFile, type Preset } from '../../../reconcilers/spec/presets/preset.ts'
import type { Document } from '../../../reconcilers/spec/schema.ts'
import type { Finding } from '../../../reconcilers/spec/valid-spec.ts'
import { resolvePath } from '../../util/paths.ts'
import { toProblem } from './documents.ts'
import { unreadable } from './inputs.ts'
import { boundTo, readOneDocument } from './policy-file.ts'
import { hasError, validate } from './validate.ts'

const Format = closed({
  preset: Type.Optional(Type.Object({ name: Type.Optional(Type.String()) })),
  version: Type.Optional(Type.Literal(1)),
  network_policies: mapOf(Type.String(), Rule),
})

interface PresetFile {
  preset?: Preset
  /** Why the file cannot be read. */
  fault?: string
  /** Faults in the file. */
  problems: Problem[]
}

export function readPresetFile(file: string): PresetFile {
  const { parsed, fault, problems } = readOneDocument(file)
  if (!parsed) return { fault, problems }
  const invalid = validate(Format, parsed)
  const data = parsed.data as Static<typeof Format>
  const findings = hasError(invalid) ? invalid : [...invalid, ...checkEndpoints(data.network_policies)]
  const all = [...problems, ...findings.map((finding) => toProblem(parsed, finding))]
  if (all.some(isError)) return { fault, problems: all }

  const name = (data.preset?.name || basename(file, extname(file))).replace(/[^\w-]+/g, '-').slice(0, 40)
  const rules = Object.values(data.network_policies).map(({ endpoints, binaries = [] }) => ({
    endpoints: endpoints.map(withDetectedTls),
    binaries: binaries.map(({ path }) => path),
    forAgent: binaries.length === 0,
  }))
  return { preset: { name, rules }, fault, problems: all }
}

/** OpenShell 0.0 takes `terminate` and `passthrough` for no setting, and 0.1 refuses them. */
const withDetectedTls = ({ tls, ...rest }: Endpoint): Endpoint => (tls === 'skip' ? { ...rest, tls } : rest)

/** The presets that a sandbox names by path, by the path as it is written, and the files that hold them. */
export function presetFilesOf(
  document: Document<'Sandbox'>,
  folder: string,
  read: typeof readPresetFile,
  { findings, problems }: { findings: Finding[]; problems: Problem[] },
): { presets: Record<string, Preset>; files: string[] } {
  const presets: Record<string, Preset> = {}
  const files: string[] = []
  for (const [index, entry] of (document.spec.network?.presets ?? []).entries()) {
    if (!isPresetFile(entry)) continue
    const [path, file] = [['network', 'presets', index], resolvePath(folder, entry)]
    const { preset, fault, problems: faults } = read(file)
    files.push(file)
    for (const each of faults) problems.push(each)
    if (fault) findings.push(unreadable(path, entry, fault))
    if (preset) presets[entry] = { ...preset, rules: preset.rules.map(boundTo(document, path, findings)) }
  }
  return { presets, files }
}
