// The file that a spec's `policy` names: OpenShell's own format, or one of NemoClaw's presets.
import { extname } from 'node:path'
import { checkPolicy } from '../../../reconcilers/spec/check-policy.ts'
import type { Endpoint, Policy } from '../../../reconcilers/model/policy.ts'
import { isError, type Problem } from '../../../reconcilers/model/problem.ts'
import type { Finding } from '../../../reconcilers/spec/valid-spec.ts'
import type { Document } from '../../../reconcilers/spec/schema.ts'
import { isObject, mapValues, valueAt, without } from '../../../reconcilers/model/values.ts'
import { check } from './check.ts'
import { hasError } from './validate.ts'
import { toProblem } from './documents.ts'
import { unreadable } from './inputs.ts'
import { type Parsed, parseFile } from './parse.ts'

interface PolicyFile {
  policy: Policy
  isPreset?: boolean
  /** Faults of the spec that names the file. */
  findings: Finding[]
  /** Faults in the file. */
  problems: Problem[]
}

/** `fault` says why the file cannot be read, and `problems` what is wrong with its text. */
export function readOneDocument(file: string): { parsed?: Parsed; fault?: string; problems: Problem[] } {
  const { documents, problems: faults, encoding } = parseFile(file)
  const [first] = faults
  const isMalformed = first?.code === 'spec.syntax'
  return {
    parsed: documents[0],
    fault: isMalformed || documents.length === 1 ? undefined : (first?.message ?? 'it must hold one document'),
    problems: [...(isMalformed ? faults : []), ...(encoding ? [encoding] : [])],
  }
}

const CEDAR_UNSUPPORTED: Finding = {
  path: ['policy'],
  code: 'spec.policy',
  message: 'policy names a Cedar file, and sandkeeper cannot add its own rules to a Cedar policy',
  next: "Write the policy in OpenShell's YAML format.",
}

export function readPolicyFile(file: string): PolicyFile {
  if (extname(file).toLowerCase() === '.cedar') return { policy: {}, findings: [CEDAR_UNSUPPORTED], problems: [] }
  const { parsed: whole, fault, problems } = readOneDocument(file)
  const findings = fault ? [unreadable(['policy'], file, fault)] : []
  if (!whole) return { policy: {}, findings, problems }

  // A preset's name and description are for NemoClaw's menus.
  const isPreset = isObject(valueAt(whole.data, ['preset']))
  const parsed = isPreset ? { ...whole, data: without(whole.data as Record<string, unknown>, 'preset') } : whole
  const invalid = check('Policy', parsed)
  const all = hasError(invalid) ? invalid : [...invalid, ...checkPolicy(parsed.data as Policy)]
  const own = all.map((finding) => toProblem(parsed, finding))
  return {
    policy: parsed.data as Policy,
    isPreset: isPreset && !own.some(isError),
    findings,
    problems: [...problems, ...own],
  }
}

export function policyFor(
  document: Document<'Sandbox'>,
  file: PolicyFile,
  findings: Finding[],
  problems: Problem[],
): Policy {
  findings.push(...file.findings)
  for (const each of file.problems) problems.push(each)
  const { policy, isPreset } = file
  if (!isPreset || !policy.network_policies) return policy
  return { ...policy, network_policies: mapValues(policy.network_policies, boundTo(document, ['policy'], findings)) }
}

/** NemoClaw's presets for channels name a provider after the sandbox. */
const SANDBOX_NAME = '{sandboxName}'

/** Fills the sandbox's name into a preset's rule. A provider that the sandbox lacks gives a warning at `path`. */
export const boundTo =
  ({ metadata, spec }: Document<'Sandbox'>, path: Finding['path'], findings: Finding[]) =>
  <T extends { endpoints: Endpoint[] }>(rule: T): T => ({
    ...rule,
    endpoints: rule.endpoints.map((endpoint) => {
      const provider = endpoint.credential_binding?.provider.replaceAll(SANDBOX_NAME, metadata.name)
      if (provider === undefined) return endpoint
      if (!spec.providers?.includes(provider)) {
        const message = `this preset needs the provider ${provider}, which the sandbox lacks`
        const next = 'Name the provider under providers, or use channels in place of the preset.'
        findings.push({ path, code: 'spec.policy', severity: 'warning', message, next })
      }
      return { ...endpoint, credential_binding: { provider } }
    }),
  })
