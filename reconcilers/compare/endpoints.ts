// Which hosts and ports a policy's endpoint matches.
import type { Endpoint } from '../model/policy.ts'
import { portsOf } from './policy.ts'

/** `*` stays between two separators, and `**` does not. */
export function globMatches(pattern: string, text: string, separator: '.' | '/'): boolean {
  if (!pattern.includes('*')) return pattern === text
  const wild: Record<string, string> = { '**': '.*', '*': `[^${separator}]*` }
  return new RegExp(`^${pattern.replace(/\*\*?|\W/g, (token) => wild[token] ?? `\\${token}`)}$`).test(text)
}

/** An endpoint without a host covers every host. */
export function overlap(a: Endpoint, b: Endpoint): boolean {
  const [one = '', other = ''] = [a, b].map(({ host }) => host?.toLowerCase() ?? '**')
  const sharePort = portsOf(a).some((port) => portsOf(b).includes(port))
  return sharePort && (globMatches(one, other, '.') || globMatches(other, one, '.'))
}

/** Whether both name a host, and `outer` matches every host and port that `inner` matches. */
export function containsEndpoint(outer: Endpoint, inner: Endpoint): boolean {
  if (!outer.host || !inner.host || (inner.host.includes('**') && !outer.host.includes('**'))) return false
  const hasAllPorts = portsOf(inner).every((port) => portsOf(outer).includes(port))
  return hasAllPorts && globMatches(outer.host.toLowerCase(), inner.host.toLowerCase(), '.')
}
