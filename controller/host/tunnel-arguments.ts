// What the arguments of a process say of the sandbox that it forwards to.
import type { Tunnel } from './listener.ts'

export type Target = Pick<Tunnel, 'sandboxId' | 'service'> & { port: number }

const SANDBOX_ID = /(?:--sandbox-id |OPENSHELL_FORWARD_SANDBOX_ID=)(\S+)/
const LOCAL_FORWARD = / -L (?:\S+:)?(\d+):127\.0\.0\.1:\1(?: |$)/
const SERVICE = /openshell\S*((?: -\S+ \S+)+) forward service (\S+) --target-port (\d+) /

export function targetOf(command: string): Target | undefined {
  const [, sandboxId] = SANDBOX_ID.exec(command) ?? []
  const [, forwarded] = LOCAL_FORWARD.exec(command) ?? []
  if (sandboxId && forwarded) return { port: Number(forwarded), sandboxId }

  const [, options = '', name, port] = SERVICE.exec(command) ?? []
  const option = (flags: string): string | undefined => new RegExp(` (?:${flags}) (\\S+)`).exec(options)?.[1]
  const [gateway, workspace = 'default', endpoint] = ['-g|--gateway', '--workspace', '--gateway-endpoint'].map(option)
  if (!gateway || !name) return undefined
  return { port: Number(port), service: { gateway, workspace, name, ...(endpoint && { endpoint }) } }
}
