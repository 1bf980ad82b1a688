import type { Endpoint } from '../../model/policy.ts'
import { parseDestination } from '../expand/expansion.ts'

/** A named set of network rules. */
export interface Preset {
  name: string
  /** A rule is for the programs in `binaries`, and with `forAgent` for those in the agent's manifest too. */
  rules: { endpoints: Endpoint[]; binaries: string[]; forAgent: boolean }[]
}

/** What a built-in preset says of a service. */
export interface Service {
  /** By `host` or `host:port`: the requests to admit, as `METHOD /path`, or `tunnel` for a protocol other than HTTP. */
  hosts: Record<string, string[] | 'tunnel'>
  /** Programs to admit beside the agent's own. */
  binaries?: string[]
}

export const READ = ['GET /**', 'HEAD /**']
export const WRITE = [...READ, 'POST /**', 'PUT /**', 'PATCH /**', 'DELETE /**']

export function presetOf(name: string, { hosts, binaries = [] }: Service): Preset {
  const endpoints = Object.entries(hosts).map(([host, requests]): Endpoint => {
    if (requests === 'tunnel') return { ...parseDestination(host), tls: 'skip' }
    const rules = requests.map((each) => each.split(' ')).map(([method, path]) => ({ allow: { method, path } }))
    return { ...parseDestination(host), protocol: 'rest', enforcement: 'enforce', rules }
  })
  return { name, rules: [{ endpoints, binaries, forAgent: true }] }
}

/** Whether an entry of `network.presets` is a path. Any other entry is the name of a built-in preset. */
export const isPresetFile = (entry: string): boolean => /\.(ya?ml|json)$/i.test(entry)
