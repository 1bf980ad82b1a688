import { hostname, userInfo } from 'node:os'
import { Result } from 'neverthrow'
import { builtInAgents } from '../../agents/catalog/index.ts'
import { type Desired, releasedAs } from '../../reconcilers/model/desired.ts'
import { getOwn } from '../../reconcilers/model/values.ts'
import { shellWord } from '../util/shell.ts'

/** How another machine reaches an agent's dashboard without its port being opened to the network. */
export interface RemoteDashboard {
  /** To run on that machine. It listens there on loopback only, and ends if it cannot. */
  command: string
  /** To open there while the command runs. */
  url: string
}

/** A uid may have no name. */
const userName = Result.fromThrowable(() => `${userInfo().username}@`)

/** Undefined for a sandbox that serves no dashboard. `urls` are its ports' addresses on this host. */
export function remoteDashboard(desired: Desired, urls: Record<string, string>): RemoteDashboard | undefined {
  const builtIn = releasedAs(desired) && builtInAgents.get(desired.agent)
  const served = getOwn(urls, builtIn?.dashboardPort ?? 'dashboard')
  if (!served) return undefined
  const { hostname: address, port } = new URL(served)
  // The port keeps its number, because a dashboard may check the origin that a browser names.
  const local = `127.0.0.1:${port || 80}`
  const login = shellWord(`${userName().unwrapOr('')}${hostname()}`)
  return {
    command: `ssh -N -o ExitOnForwardFailure=yes -L ${local}:${address}:${port || 80} ${login}`,
    url: `http://${local}`,
  }
}
