// Attributes a listening process to a sandbox.
import type { Location, SandboxRecord } from '../../../reconcilers/model/record.ts'
import type { ForwardRow } from '../../runtimes/runtime.ts'
import type { Listener, Tunnel } from '../../host/listener.ts'

export interface Owner {
  name: string
  id?: string
  place: Location
  tunnels?: SandboxRecord['tunnels']
}

/**
 * A tunnel leads to a sandbox when we recorded that process, or when OpenShell's list names it. Its arguments are enough
 * only for a port that we have no record of: an earlier release kept none, and a killed run did not get to it.
 */
export function leadsTo({ port, tunnel }: Listener, owner: Owner, rows: ForwardRow[]): boolean {
  const { name, id, place } = owner
  if (!tunnel) return false
  if (tunnel.service) return namesSandbox(tunnel, owner)
  // The list goes by name, which another gateway's sandbox may have too.
  if (id === undefined || (tunnel.sandboxId ?? id) !== id) return false

  const recorded = owner.tunnels?.[port]
  if (recorded?.pid === tunnel.pid && recorded.startTime === tunnel.startTime) return recorded.sandboxId === id
  const isListed = rows.some(
    ({ workspace = place.workspace, ...row }) =>
      row.alive && row.pid === tunnel.pid && row.port === port && row.sandbox === name && workspace === place.workspace,
  )
  return isListed || (!recorded && namesSandbox(tunnel, owner))
}

/** Whether a process's arguments name the sandbox. */
function namesSandbox({ sandboxId, service }: Tunnel, { name, id, place }: Owner): boolean {
  if (!service) return sandboxId !== undefined && sandboxId === id
  return service.gateway === place.gateway && service.workspace === place.workspace && service.name === name
}
