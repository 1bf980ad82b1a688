// Looks at a model server on this machine from this machine, which can tell apart faults that look the same to a sandbox.
import { createServer } from 'node:net'
import { networkInterfaces } from 'node:os'
import type { Answer } from '../../agents/system/outbound.ts'
import { run } from '../util/run.ts'
import { sendLazily } from './send-lazily.ts'
import { listeners } from './sockets.ts'

export interface ServerQuery {
  /** With an `engine`, its host gives way to the address of that engine's bridge. */
  url: string
  /** The container engine over whose bridge sandboxes come in. Without it, they reach the URL's own host. */
  engine?: string
}

export interface ServerSighting {
  /** Where it has to listen for a sandbox to reach it. `0.0.0.0` where that cannot be narrowed down. */
  address: string
  /** Its answer there. */
  answer?: Answer
  /** Whether anything listens on its port, at any address. */
  listens: boolean
}

export const ANY_ADDRESS = '0.0.0.0'

/** Sends one GET, without a key and past any proxy, and only to this machine's own addresses. */
export async function lookAtServer({ url, engine }: ServerQuery, env: NodeJS.ProcessEnv): Promise<ServerSighting> {
  const target = new URL(url)
  const port = Number(target.port || 80)
  const address = engine ? await bridgeAddress(engine, env) : target.hostname
  const answers = (address === ANY_ADDRESS ? outerAddresses() : [address]).map((hostname) =>
    sendLazily('GET', Object.assign(new URL(url), { hostname }).href, {}, undefined, {}).catch(() => undefined),
  )
  const answer = (await Promise.all(answers)).find(Boolean)
  const listens = answer !== undefined || (await listeners().unwrapOr([])).some((each) => each.port === port)
  return { address, answer, listens }
}

/** The networks that OpenShell 0.0 makes, unless its gateway is told other names. */
const NETWORKS: Record<string, string> = { docker: 'openshell-docker', podman: 'openshell' }

async function bridgeAddress(engine: string, env: NodeJS.ProcessEnv): Promise<string> {
  const inspected = await run(engine, ['network', 'inspect', NETWORKS[engine] ?? ''], { env }).unwrapOr(undefined)
  const [, gateway] = /"gateway":\s*"([\d.]+)"/i.exec(inspected?.stdout ?? '') ?? []
  if (gateway && (await isOwnAddress(gateway))) return gateway
  // The bridge is in a virtual machine, which passes connections on to loopback, or in rootless Podman's namespace.
  return process.platform !== 'linux' || (gateway && engine === 'docker') ? '127.0.0.1' : ANY_ADDRESS
}

/** The list of interfaces leaves out a bridge that has no container yet. */
const isOwnAddress = (address: string): Promise<boolean> =>
  new Promise((resolve) => {
    const server = createServer().on('error', () => resolve(false))
    server.listen(0, address, () => server.close(() => resolve(true)))
  })

const outerAddresses = (): string[] =>
  Object.values(networkInterfaces()).flatMap((all = []) =>
    all.filter(({ family, internal }) => family === 'IPv4' && !internal).map(({ address }) => address),
  )
