// What a field that connects an agent to something stands for.
import type { Settings } from '../../../agents/shared/definition.ts'
import type { Destination, Placement } from '../../model/desired.ts'
import type { SecretReference } from '../fields/secret.ts'

export interface Egress {
  /** Names the network rule. */
  name: string
  /** Where in the spec it comes from. */
  path: string[]
  destinations: Destination[]
  credentials: Record<string, { reference: SecretReference; placement?: Placement }>
  /** Hosts that it also needs, where no credential goes. */
  plain?: Destination[]
  /** The destinations at which a request's body may hold a credential. OpenShell limits such a body to 256 KiB. */
  secretInBody?: Destination[]
  /** The placement depends on the agent's version, so it is part of the provider's name. */
  hasVersionedPlacement?: boolean
  /** The destinations that speak only WebSocket, and whose text messages may hold a credential. */
  secretInWebSocket?: Destination[]
}

export interface Expansion {
  settings: Settings
  links: Egress[]
  secretEnv: Record<string, SecretReference>
  aliases: Record<string, string>
}

export const bearer = (reference: SecretReference): Egress['credentials'][string] => ({
  reference,
  placement: { in: 'bearer' },
})

export const expansion = (variable: string): string => `\${${variable}}`

export function parseDestination(text: string): Destination {
  const [host = '', port = '443'] = text.toLowerCase().split(':')
  return { host, port: Number(port) }
}

/** Empty for a URL that does not parse, which validation reports. */
export function destinationOfUrl(text: string): Destination[] {
  if (!URL.canParse(text)) return []
  const { hostname, port, protocol } = new URL(text)
  return [{ host: hostname, port: Number(port || (protocol === 'https:' ? 443 : 80)) }]
}
