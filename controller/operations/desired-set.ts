// The watcher's desired state, from the last load of the specs.
import { ok, safeTry } from 'neverthrow'
import type { ResolvedSpec } from '../../reconcilers/model/desired.ts'
import { isError, type Problem } from '../../reconcilers/model/problem.ts'
import type { Records } from '../../reconcilers/model/record.ts'
import type { AsyncResult } from '../util/result.ts'
import type { SecretValues, RunContext } from '../engine/context.ts'
import type { Specs } from '../sources/specs/load.ts'
import { prunable, removedSandboxes } from '../sources/specs/removed.ts'
import type { SecretMemory } from '../secrets/memory.ts'
import { type AlertSettings, getAlertSettings } from '../engine/webhook.ts'
import { readWebhook } from '../secrets/webhook.ts'
import { rolloutScope, type RolloutScope } from '../engine/rollout.ts'
import { resolveSpecs } from '../engine/resolve.ts'

export interface DesiredSet {
  resolvedSpecs: Map<string, ResolvedSpec>
  /** Registered sandboxes without a usable spec at the moment. They are kept as the registry has them. */
  kept: string[]
  /** Their specs are gone, and they may be pruned. */
  removed: string[]
  secrets: SecretValues
  /** Absent while the webhook cannot be read. Alarms are then left for later. */
  alerts?: AlertSettings
  rollout: RolloutScope
  problems: Problem[]
  /** The registry from which this set was computed. */
  records: Records
}

export function desiredSetOf(
  context: RunContext,
  specs: Specs,
  env: NodeJS.ProcessEnv,
  memory?: SecretMemory,
): AsyncResult<DesiredSet> {
  return safeTry(async function* () {
    const records = yield* context.deps.store.registry.read()
    const whole = !specs.problems.some(isError)
    const removal = removedSandboxes(specs, records).filter((each) => whole || isError(each))
    const faults = [...specs.problems, ...removal].filter(isError)

    // A fault in one file of Sandboxes holds up only that file. Any other could change what all of them mean.
    const shared = new Set([...records.values()].flatMap(({ source }) => source.uses))
    const isLocal = ({ at }: Problem): boolean =>
      at !== undefined &&
      ![...shared].some((file) => at.file.endsWith(`/${file}`)) &&
      specs.found.every(({ parsed, document }) => parsed.file !== at.file || document.kind === 'Sandbox') &&
      (records.size > 0 || specs.found.some(({ parsed }) => parsed.file === at.file))
    const isSound = ({ name, inputs }: Specs['sandboxes'][number]): boolean =>
      faults.every(({ sandbox, at }) => sandbox !== name && !inputs.includes(at?.file ?? ''))
    const usable = {
      sandboxes: faults.every(isLocal) ? specs.sandboxes.filter(isSound) : [],
      host: faults.every(isLocal) ? specs.host : {},
      hostName: specs.hostName,
      elsewhere: faults.length === 0 ? specs.elsewhere : [],
    }

    const { resolvedSpecs, secrets, reader, problems } = yield* resolveSpecs(context, usable, env, { memory })
    const wished = new Map(resolvedSpecs.map((resolvedSpec) => [resolvedSpec.desired.name, resolvedSpec]))
    const gone = faults.length === 0 ? removal.flatMap(({ sandbox }) => sandbox ?? []) : []
    const kept = [...records].filter(
      ([name, { source }]) => specs.sources.includes(source.id) && !wished.has(name) && !gone.includes(name),
    )
    const unreadable = faults.length > 0 || problems.some(isError) ? kept.map(([name]) => name) : []
    if (memory && whole && !specs.host.alerts) memory.webhook = undefined
    // A Host that does not load must not silence the alert that says so.
    const remembered = specs.host.alerts ? undefined : memory?.webhook?.url
    const webhook = { url: remembered, ...(await readWebhook(reader, specs.host, memory)) }
    return ok({
      resolvedSpecs: wished,
      kept: unreadable,
      rollout: rolloutScope({ ...specs, host: usable.host }, { unreadable, removed: gone }),
      removed: prunable(specs, removal, records)
        .unwrapOr([])
        .filter((name) => gone.includes(name)),
      secrets,
      alerts: webhook.isUnreadable ? undefined : getAlertSettings(specs, webhook.url),
      problems: [...specs.sourceProblems, ...specs.problems, ...removal, ...problems, ...webhook.problems],
      records,
    })
  })
}
