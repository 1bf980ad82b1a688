import type { ProcessRef } from '../../agents/system/processes.ts'

export interface Listener {
  port: number
  /** Set when a process of ours holds the socket, and a record or its arguments make it a tunnel. */
  tunnel?: Tunnel
}

/** The arguments of an ssh tunnel may name its sandbox by id. Those of a `forward service` process name it in full. */
export type Tunnel = ProcessRef & {
  bind: string
  sandboxId?: string
  service?: { gateway: string; workspace: string; name: string; endpoint?: string }
}
