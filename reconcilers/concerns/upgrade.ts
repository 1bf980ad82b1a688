import { err } from 'neverthrow'
import type { ConfigEntry } from '../../agents/shared/definition.ts'
import { pathsOverlap } from '../compare/config-defaults.ts'
import { definitionOf, getVariantOf, selectVariant } from '../model/definition.ts'
import type { Desired } from '../model/desired.ts'
import { ifPresent, requireKnown } from '../model/observation.ts'
import { type GuestState, phaseOf } from '../model/observed.ts'
import { problem, type Problem } from '../model/problem.ts'
import { isObject } from '../model/values.ts'
import { leavesOf } from '../spec/build-desired.ts'
import { type Context, propose, type ReconcilerResult } from './reconciler.ts'
import { replacementOf } from './replace.ts'

/** Refuses to replace a sandbox with a version of its agent that lacks a provider or a channel in use. */
export function checkUpgrade(context: Context): ReconcilerResult {
  const { target, observed } = context
  const { desired } = target
  const agent = definitionOf(desired)
  const replacement = replacementOf(context)
  if (!agent || target.fallback || !replacement?.changes.some(({ what }) => what === 'image')) return propose()
  const alreadyRemoved = selectVariant(agent, observed.record.sandbox?.image.version).removedFeatures
  const features = getVariantOf(desired)?.removedFeatures?.filter((feature) => !alreadyRemoved?.includes(feature))
  if (!features?.length || replacement.disposable) return propose()

  const { reason, changes } = replacement
  const refuse = (cause: Problem): ReconcilerResult =>
    err({ ...cause, blocked: { kind: 'sandbox.delete', empty: false, reason, changes } })
  const release = `${desired.agent} ${desired.image.version}`
  // An agent that has never worked uses only what the spec says, and may not start at all.
  if (phaseOf(observed) === 'Stopped' && observed.record.applied) {
    const message = `the sandbox is stopped, so its configuration cannot be checked against ${release}`
    return refuse(problem('upgrade.unchecked', message, 'The next apply starts the sandbox, and then checks it.'))
  }
  return requireKnown(observed.inside).andThen((inside) => {
    const config = predictConfig(desired, observed.record.owned.keys, inside)
    const variables = [
      ...Object.keys({ ...desired.env, ...desired.secretEnv }),
      ...desired.credentials.map(({ variable }) => variable),
      ...(ifPresent(observed.inside)?.overridden ?? []),
    ]
    const uses = features.flatMap((feature) => {
      const source = feature.findUse(config, variables)
      return source ? [{ ...feature, source }] : []
    })
    if (uses.length === 0) return propose()
    const message = `${release} lacks ${uses.map(({ title, source }) => `${title} (in use through ${source})`).join(' and ')}`
    const next = `Keep the current image.version, or remove that setting. ${uses.map(({ remedy }) => remedy).join(' ')}`
    return refuse(problem('upgrade.feature-removed', message, next))
  })
}

/** The configuration after the upgrade: the spec's keys, and the agent's own that no spec has owned. */
function predictConfig(desired: Desired, ownedKeys: string[][], inside: GuestState | undefined): ConfigEntry[] {
  const data = inside?.config.is === 'parsed' ? inside.config.data : undefined
  const replaced = [...ownedKeys, ...desired.config.map(({ path }) => path)]
  const kept = leavesOf(isObject(data) ? data : {}).filter(
    ({ path }) => !replaced.some((key) => pathsOverlap(key, path)),
  )
  return [...desired.config, ...kept]
}
