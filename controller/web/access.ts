// Who may see the page. /metrics, /healthz and /readyz are open to all who reach them.
import { hash, timingSafeEqual } from 'node:crypto'
import type { IncomingHttpHeaders } from 'node:http'
import { BlockList, isIP } from 'node:net'
import { problem, type Problem, warning } from '../../reconcilers/model/problem.ts'

export const TOKEN_VARIABLE = 'SANDKEEPER_UI_TOKEN'
const SHORTEST_TOKEN = 16
const MAKE_TOKEN = `Set ${TOKEN_VARIABLE} to a long random value, such as the output of "openssl rand -hex 32".`

const LOOPBACK = new BlockList()
LOOPBACK.addSubnet('127.0.0.0', 8)
LOOPBACK.addAddress('::1', 'ipv6')

const isLoopback = (address: string): boolean =>
  isIP(address) !== 0 && LOOPBACK.check(address, isIP(address) === 6 ? 'ipv6' : 'ipv4')

export interface Access {
  /** The address that the server is bound to. */
  address: string
  token?: string
}

export const tokenIn = (env: NodeJS.ProcessEnv): string | undefined => env[TOKEN_VARIABLE]?.trim() || undefined

/** An error means that the page is refused to everyone. */
export function checkAccess({ address, token }: Access): Problem[] {
  if (!token)
    return isLoopback(address)
      ? []
      : [problem('ui.token', `the web page needs a token on ${address}, which is not loopback`, MAKE_TOKEN)]
  return token.length < SHORTEST_TOKEN
    ? [warning('ui.weak-token', `${TOKEN_VARIABLE} is shorter than ${SHORTEST_TOKEN} characters`, MAKE_TOKEN)]
    : []
}

/** Why a request gets not even the page's empty frame. */
export function refusalOf(access: Access, { host = '' }: IncomingHttpHeaders): string | undefined {
  if (access.token) return undefined
  const [off] = checkAccess(access)
  if (off) return `${off.message}. ${off.next}`
  // Another site can point a name of its own at this machine, but the browser then sends that name.
  const [, literal, name = literal ?? ''] = /^(?:\[([\d:a-f.]+)\]|([^:]+))(?::\d+)?$/.exec(host.toLowerCase()) ?? []
  return name === 'localhost' || isLoopback(name)
    ? undefined
    : `the web page answers only to localhost and loopback addresses. For another name, set ${TOKEN_VARIABLE}.`
}

/** Compares digests, so that the time it takes tells nothing of the token or of its length. */
export function isAuthorized({ token }: Access, { authorization = '' }: IncomingHttpHeaders): boolean {
  const digest = (text: string): Buffer => hash('sha256', text, 'buffer')
  return !token || timingSafeEqual(digest(authorization), digest(`Bearer ${token}`))
}

/** Another site's page, such as an agent's dashboard, could not read an answer, but could cause the work. */
export const isFromOtherSite = (headers: IncomingHttpHeaders): boolean =>
  ['cross-site', 'same-site'].includes(`${headers['sec-fetch-site']}`)
