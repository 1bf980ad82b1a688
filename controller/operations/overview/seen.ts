// From an observation, or a plan, to what the page shows of it.
import type { ObservedState } from '../../../reconcilers/model/observed.ts'
import type { Step } from '../../../reconcilers/model/step.ts'
import type { Plan } from '../../../reconcilers/planner/pipeline.ts'
import type { Condition } from '../../../reconcilers/status/conditions.ts'
import type { Dependencies } from '../../engine/dependencies.ts'
import type { PendingStep, Seen } from '../../state/sightings.ts'
import { stepAsJson } from '../documents/steps.ts'
import { statusOf } from '../status.ts'

const MAX_CHANGES = 100
const MAX_VALUE = 500

/** The conditions that `Ready` is made of, lowest first. */
const LAYERS = [
  'SandboxReady',
  'DataComplete',
  'ExecAvailable',
  'CredentialsAvailable',
  'AgentHealthy',
  'ForwardsReady',
  'MarkerPublished',
]

export const layersOf = (conditions: Condition[]): Condition[] =>
  LAYERS.flatMap((layer) => conditions.find(({ type }) => type === layer) ?? [])

/** Makes `Ready` repeat the lowest layer that fails, after layers have been changed or left out. */
export function withReady(conditions: Condition[]): Condition[] {
  const serving = { status: 'True', reason: 'Serving', message: 'the agent answers through its forward' } as const
  const failing = layersOf(conditions).find(({ status }) => status !== 'True')
  return [{ ...(failing ?? serving), type: 'Ready' }, ...conditions.filter(({ type }) => type !== 'Ready')]
}

/** It has no conditions if no spec of the sandbox has been accepted. */
export function seenIn(deps: Dependencies, name: string, view: ObservedState): Seen {
  const { agent, urls = {}, remoteDashboard, conditions = [] } = statusOf(deps, name, view)[0] ?? {}
  return { at: view.now, agent, urls, remoteDashboard, conditions }
}

/** For a sandbox whose observation failed. */
export const unseen = (at: number, message: string): Seen => ({
  at,
  urls: {},
  conditions: withReady([{ type: 'SandboxReady', status: 'Unknown', reason: 'NotObserved', message }]),
})

export function pendingSteps({ name, blocked, steps, deferred = [] }: Plan): PendingStep[] {
  const cut = (text?: string): string | undefined =>
    text && text.length > MAX_VALUE ? `${text.slice(0, MAX_VALUE)}...` : text
  const pending = (step: Step, held?: PendingStep['held']): PendingStep => {
    const { title, reason, destructive, downtime, changes } = stepAsJson(name, step)
    const shown = changes
      .slice(0, MAX_CHANGES)
      .map(({ what, before, after }) => ({ what, before: cut(before), after: cut(after) }))
    return { title, reason, destructive, downtime, held, changes: shown }
  }
  return [
    ...(blocked ? [pending(blocked, 'blocked')] : []),
    ...steps.map((step) => pending(step)),
    ...deferred.map((step) => pending(step, 'deferred')),
  ]
}
