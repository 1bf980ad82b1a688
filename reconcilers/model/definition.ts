import type { AgentDefinition, Variant } from '../../agents/shared/definition.ts'
import { builtInAgents } from '../../agents/catalog/index.ts'
import { type Desired, releasedAs } from './desired.ts'

/** The definition of a built-in agent, which has functions and so is not stored. Undefined for an Agent document. */
export const definitionOf = (desired: Desired): AgentDefinition | undefined =>
  releasedAs(desired) && builtInAgents.get(desired.agent)

/** The version that the sandbox runs. Undefined where sandkeeper does not install the agent. */
export const getInstalledVersion = ({
  image,
  place,
  adopt,
}: Pick<Desired, 'image' | 'place' | 'adopt'>): string | undefined =>
  place.runtime === 'local' || adopt ? undefined : image.version

export const selectVariant = (agent: AgentDefinition, version: string | undefined): Variant =>
  agent.getVariant?.(version) ?? { manifest: agent.manifest }

/** A built-in agent's variant for the sandbox's version. Undefined for an Agent document. */
export function getVariantOf(desired: Desired): Variant | undefined {
  const agent = definitionOf(desired)
  return agent && selectVariant(agent, getInstalledVersion(desired))
}
