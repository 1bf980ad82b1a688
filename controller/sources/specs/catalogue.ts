// Checks each document on its own and beside the others, whichever host is going to apply them.
import { dirname } from 'node:path'
import type { AgentDefinition } from '../../../agents/shared/definition.ts'
import { builtInAgents } from '../../../agents/catalog/index.ts'
import { checkHost, checkManifest } from '../../../reconcilers/spec/check-host.ts'
import { checkAgentLiterals } from '../../../reconcilers/spec/check-literals.ts'
import { checkLocalHost } from '../../../reconcilers/spec/check-local.ts'
import { checkAgentText, checkHostText } from '../../../reconcilers/spec/check-text.ts'
import { checkDefaultKey } from '../../../reconcilers/spec/defaults.ts'
import { checkOverriddenNames, checkUnsets } from '../../../reconcilers/spec/overrides.ts'
import type { Finding } from '../../../reconcilers/spec/valid-spec.ts'
import type { Document, HostSpec, Kind } from '../../../reconcilers/spec/schema.ts'
import { valueAt } from '../../../reconcilers/model/values.ts'
import { memoize } from '../../util/result.ts'
import { checkDocument } from './check.ts'
import { clashes } from './clashes.ts'
import { type SpecDocument, nameOf } from './documents.ts'
import { overrideOf, withHostDefaults, withHostOverride } from './host-fields.ts'
import { hostOf, settingsOf } from './hosts.ts'
import { resolvePath } from '../../util/paths.ts'

/** Records findings, whose paths start at `prefix`. Returns true if none is an error. */
export type FindingSink = (found: SpecDocument, findings: Iterable<Finding>, prefix?: string[]) => boolean

export interface Catalogue {
  hosts: SpecDocument<'Host'>[]
  agentDocuments: SpecDocument<'Agent'>[]
  /** The built-in agents, and those of valid Agent documents. */
  agents: Map<string, AgentDefinition>
  /** The Sandboxes that pass the schema, with their Host's defaults and overrides merged in. */
  sandboxes: HostedSpec[]
  settings(host: SpecDocument<'Host'> | undefined): HostSpec
}

export interface HostedSpec {
  found: SpecDocument<'Sandbox'>
  home?: SpecDocument<'Host'>
  /** The fields that the Sandbox sets itself, or its override, without the Host's defaults. */
  ownFields: string[]
}

/** `isWhole`: `all` holds every document of the source, so that a name which it lacks is a mistake. */
export function catalogue(all: SpecDocument[], isWhole: boolean, report: FindingSink): Catalogue {
  const ofKind = <K extends Kind>(kind: K): SpecDocument<K>[] =>
    all.filter(({ document }) => document.kind === kind) as SpecDocument<K>[]
  const [hosts, agentDocuments] = [ofKind('Host'), ofKind('Agent')]
  for (const found of all.filter(({ document }) => document.kind !== 'Sandbox')) {
    found.valid = report(found, checkDocument(found.parsed), [])
  }

  const placed = ofKind('Sandbox').flatMap((found) => place(found, hosts, report) ?? [])
  const homes = new Map<SpecDocument, string>(placed.map(({ found, home }) => [found, hostName(home)]))
  for (const [found, finding] of clashes(all, (sandbox) => homes.get(sandbox) ?? '')) report(found, [finding], [])

  for (const host of hosts.filter(({ valid, document }) => isWhole && valid && document.spec?.overrides)) {
    const names = new Map(ofKind('Sandbox').map((found) => [nameOf(found), homes.get(found) ?? nameOf(host)]))
    report(host, checkOverriddenNames(nameOf(host), host.document.spec?.overrides ?? {}, names))
  }

  const agents = new Map(builtInAgents)
  for (const found of agentDocuments.filter(({ valid }) => valid)) {
    for (const check of [checkManifest, checkAgentLiterals, checkAgentText]) report(found, check(found.document.spec))
    if (!agents.has(nameOf(found))) agents.set(nameOf(found), agentOf(found))
  }

  const settings = memoize(settingsOf, hostName)
  for (const host of hosts) report(host, [...checkHost(settings(host), agents), ...checkLocalHost(settings(host))])
  for (const host of hosts.filter(({ valid }) => valid)) report(host, checkHostText(host.document.spec ?? {}))
  return { hosts, agentDocuments, agents, settings, sandboxes: placed.filter(({ found }) => found.valid) }
}

export const hostName = (host: SpecDocument<'Host'> | undefined): string => (host ? nameOf(host) : '')

function place(
  found: SpecDocument<'Sandbox'>,
  hosts: SpecDocument<'Host'>[],
  report: FindingSink,
): HostedSpec | undefined {
  const host = hostOf(found, hosts)
  if (host.isErr()) return void report(found, [host.error])
  const home = host.value
  // What follows from a broken Host would only be noise beside its own problems.
  if (home?.valid === false && ['defaults', 'overrides'].some((field) => valueAt(home.document, ['spec', field])))
    return undefined
  const given = valueAt(found.parsed.data, ['spec'])
  const [name, override] = [nameOf(found), overrideOf(home, nameOf(found))]
  const ownFields = Object.entries({ ...(given ?? {}), ...override }).flatMap(([field]) =>
    override?.[field] === null ? [] : field,
  )
  report(found, checkDefaultKey(valueAt(home?.document, ['spec', 'defaults']), given))
  found.parsed = withHostDefaults(found.parsed, home)
  if (home && override)
    report(home, checkUnsets(valueAt(found.parsed.data, ['spec']), override), ['spec', 'overrides', name])
  found.parsed = withHostOverride(found.parsed, name, home)
  found.document = found.parsed.data as Document<'Sandbox'>
  found.valid = report(found, checkDocument(found.parsed), [])
  return { found, home, ownFields }
}

function agentOf({ document: { spec }, parsed }: SpecDocument<'Agent'>): AgentDefinition {
  const { image, ...manifest } = spec
  return {
    manifest,
    image: typeof image === 'object' ? { ...image, build: resolvePath(dirname(parsed.file), image.build) } : image,
  }
}
