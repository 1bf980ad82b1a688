// Reading, setting and validating a sandbox's policy.
import { err, ok, okAsync, safeTry } from 'neverthrow'
import { type Static, Type } from 'typebox'
import { Errors } from 'typebox/schema'
import { WORKSPACE } from '../../../agents/shared/layout.ts'
import type { Capabilities } from '../../../reconcilers/model/observed.ts'
import { Policy } from '../../../reconcilers/model/policy.ts'
import { problem } from '../../../reconcilers/model/problem.ts'
import { unique } from '../../../reconcilers/model/values.ts'
import { type AsyncResult, memoize, nothing } from '../../util/result.ts'
import { withScratchFile } from '../../util/scratch.ts'
import type { CreateRequest, Runtime } from '../runtime.ts'
import type { Cli } from './cli.ts'
import { LIFT_GLOBAL_POLICY } from './failures.ts'
import { unwrap } from './parse.ts'

const SET_TIMEOUT_MS = 330_000

/** A sandbox polls for its policy every 10 s. */
const LOAD_TIMEOUT_MS = 60_000

/** The output of `policy get`, and of `sandbox get`, which adds the optional fields. */
const LivePolicy = Type.Object({
  policy_source: Type.Optional(Type.String()),
  policy: Type.Unsafe<Policy>(
    Type.Object({
      network_policies: Type.Optional(
        Type.Record(Type.String(), Type.Object({ endpoints: Type.Optional(Type.Array(Type.Object({}))) })),
      ),
    }),
  ),
  phase: Type.Optional(Type.String()),
  revision: Type.Optional(Type.Union([Type.Number(), Type.Null()])),
  current_policy_version: Type.Optional(Type.Number()),
  configuration_admission: Type.Optional(Type.Union([Type.Object({ error: Type.String() }), Type.Null()])),
})
type LivePolicy = Static<typeof LivePolicy>

const PolicyRevision = Type.Object({
  status: Type.String(),
  load_error: Type.Optional(Type.String()),
  created_at_ms: Type.Optional(Type.Number()),
})

const GLOBAL_POLICY = problem(
  'policy.global',
  "a gateway-wide policy is in force, so the spec's network rules have no effect",
  LIFT_GLOBAL_POLICY,
)

/** CDI chooses the device indexes, and OpenShell skips a path that does not exist. */
const GPU_DEVICES = ['ctl', '-uvm', '-uvm-tools', '-modeset', ...Array(16).keys()].map((end) => `/dev/nvidia${end}`)

/**
 * Adds the paths that OpenShell would otherwise close. They depend on the gateway and are fixed at creation, so they
 * are no part of a revision.
 */
export function addRuntimePaths(
  { policy, resources }: Pick<CreateRequest, 'policy' | 'resources'>,
  { driver, validatesCreate }: Capabilities,
): Policy {
  if (!validatesCreate || !policy.filesystem_policy) return policy
  const { include_workdir, read_only = [], read_write = [] } = policy.filesystem_policy
  const writablePaths = [
    // `include_workdir` opens the image's WORKDIR, which need not be the workspace.
    ...(include_workdir ? [WORKSPACE] : []),
    // The Docker driver opens these itself.
    ...(resources.gpu && driver !== 'docker' ? GPU_DEVICES : []),
  ]
  const filesystem_policy = {
    ...policy.filesystem_policy,
    // Node and the JVM size their heaps by the cgroup's memory limit, and by the host's memory if they cannot read it.
    read_only: unique([...read_only, '/sys/fs/cgroup']),
    read_write: unique([...read_write, ...writablePaths.filter((path) => !read_only.includes(path))]),
  }
  return { ...policy, filesystem_policy }
}

/** The gateway derives these rules from the attached providers. */
function omitProviderRules(policy: Policy): Policy {
  const rules = Object.entries(policy.network_policies ?? {}).filter(([name]) => !name.startsWith('_provider_'))
  return { ...policy, network_policies: policy.network_policies && Object.fromEntries(rules) }
}

/** For a release without a linter. Those take no field that our schema lacks, nor the `forward_*` fields of 0.1.13. */
function findUnsupportedField(policy: Policy): string | undefined {
  const rules = Object.values(policy.network_policies ?? {})
  const [, errors] = Errors(Policy, { ...policy, network_policies: { ...rules } })
  const [field] = [
    ...errors.flatMap((error) => (error.keyword === 'additionalProperties' ? error.params.additionalProperties : [])),
    ...rules.flatMap(({ endpoints }) => endpoints.flatMap(Object.keys)).filter((key) => key.startsWith('forward_')),
  ]
  return field && `this release has no field "${field}"`
}

export function createPolicyCalls(
  cli: Cli,
  getCapabilities: Runtime['capabilities'],
): Pick<Runtime, 'policy' | 'policyStatus' | 'setPolicy' | 'checkPolicy'> {
  /** Returns what OpenShell's linter rejects. Memoized, since many sandboxes have the same policy. */
  const lintPolicy = memoize((policy: Policy): AsyncResult<string | undefined> =>
    withScratchFile('policy.yaml', JSON.stringify(policy), (file) =>
      cli
        .raw(['policy', 'lint', file])
        .map(({ exitCode, stderr }) => (exitCode === 0 ? undefined : unwrap(stderr).slice(0, 600))),
    ),
  )

  /** The gateway returns its newest revision, whether or not the sandbox has loaded it. */
  function getLoadError(name: string, live: LivePolicy): AsyncResult<string | undefined> {
    const { phase, revision, current_policy_version: loadedRevision, configuration_admission: admission } = live
    if (phase !== 'Ready') return okAsync(undefined)
    if (admission?.error) return okAsync(admission.error)
    if (!revision || revision === loadedRevision) return okAsync(undefined)
    return cli
      .json('policy revision', PolicyRevision, ['policy', 'get', name, '--rev', `${revision}`])
      .map(({ status, load_error, created_at_ms = 0 }) => {
        if (status === 'failed') return load_error || `revision ${revision} failed to load`
        const isOverdue = status === 'pending' && Date.now() - created_at_ms > LOAD_TIMEOUT_MS
        return isOverdue ? `revision ${revision} is still pending, and revision ${loadedRevision} is loaded` : undefined
      })
  }

  const policyStatus: Runtime['policyStatus'] = (name) =>
    safeTry(async function* () {
      const { policyQuery } = yield* cli.host.dialect()
      const live = yield* cli.json('policy', LivePolicy, policyQuery(name))
      if (live.policy_source === 'global') return err(GLOBAL_POLICY)
      return ok({ policy: omitProviderRules(live.policy), loadError: yield* getLoadError(name, live) })
    })

  return {
    policyStatus,
    policy: (name) => policyStatus(name).map(({ policy }) => policy),

    setPolicy: (name, policy) =>
      withScratchFile('policy.yaml', JSON.stringify(policy), (file) =>
        cli.call(['policy', 'set', name, '--policy', file, '--wait'], { timeoutMs: SET_TIMEOUT_MS }),
      ).map(nothing),

    checkPolicy: (request) =>
      safeTry(async function* () {
        const policy = addRuntimePaths(request, yield* getCapabilities())
        const { lintsPolicy } = yield* cli.host.dialect()
        const violation = lintsPolicy ? yield* lintPolicy(policy) : findUnsupportedField(policy)
        if (!violation) return ok()
        const hint = 'Fix the policy or the network section of the spec.'
        return err(problem('openshell.rejected', `OpenShell rejects the policy: ${violation}`, hint))
      }),
  }
}
