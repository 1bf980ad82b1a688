// Adds presets to a sandbox's other rules. Where both name a host, the preset takes on the other rule's settings, and never
// the reverse. So no preset changes a credential's provider, which would restart the agent.
import { overlap } from '../../compare/endpoints.ts'
import { portsOf, presetRuleName } from '../../compare/policy.ts'
import type { Endpoint, Rule } from '../../model/policy.ts'
import { compare, getOwn, mapValues, same, unique } from '../../model/values.ts'
import type { Finding, ValidSpec } from '../valid-spec.ts'
import { SERVICES } from './built-in/index.ts'
import { disagreement, FLAGS, isInspected } from './overlap.ts'
import { type Preset, presetOf } from './preset.ts'

type Rules = Record<string, Rule>

/** A preset, and where `network.presets` names it. */
type Chosen = Preset & { index: number }

interface Member {
  rule: string
  /** Absent in a rule that is no preset's. */
  preset?: Chosen
  declared: Endpoint
  fitted: Endpoint
}

/** The rules of `own` and of the spec's presets, and whatever keeps them from agreeing. `binaries` are the agent's. */
export function withPresets(
  declared: ValidSpec,
  own: Rules,
  binaries: string[],
): { rules: Rules; findings: Finding[] } {
  const presets = presetsOf(declared)
  if (presets.length === 0) return { rules: own, findings: [] }

  const rules = { ...own }
  const owners = new Map<string, Chosen>()
  for (const preset of presets) {
    for (const { endpoints, forAgent, binaries: listed } of preset.rules) {
      const name = presetRuleName(preset.name, owners.size)
      rules[name] = {
        endpoints,
        binaries: unique([...(forAgent ? binaries : []), ...listed]).map((path) => ({ path })),
      }
      owners.set(name, preset)
    }
  }
  const members = Object.entries(rules).flatMap(([rule, { endpoints }]) =>
    endpoints.map((endpoint): Member => ({ rule, preset: owners.get(rule), declared: endpoint, fitted: endpoint })),
  )
  fit(members)
  return {
    rules: mapValues(rules, (rule, name) => ({
      ...rule,
      endpoints: members.filter((each) => each.rule === name).map(({ fitted }) => fitted),
    })),
    findings: members.flatMap((member) => findingsOf(member, members)),
  }
}

/** Each once, and by name, so that their order in the spec is no change. An entry that names nothing is left out. */
export function presetsOf({ spec, presetFiles }: ValidSpec): Chosen[] {
  const entries = spec.network?.presets ?? []
  return unique(entries)
    .sort()
    .flatMap((entry) => {
      const service = getOwn(SERVICES, entry)
      const preset = service ? presetOf(entry, service) : getOwn(presetFiles, entry)
      return preset ? { ...preset, index: entries.indexOf(entry) } : []
    })
    .sort((a, b) => compare(a.name, b.name))
}

const SETTINGS = ['tls', 'allowed_ips', ...FLAGS] as const

function fit(members: Member[]): void {
  // Among presets, one that asks for a setting goes before one that does not.
  const rank = ({ preset, declared }: Member): number => (!preset ? 0 : SETTINGS.some((key) => declared[key]) ? 1 : 2)
  const ordered = members.toSorted((a, b) => rank(a) - rank(b))
  for (const [at, member] of ordered.entries()) {
    if (!member.preset) continue
    const earlier = neighbours(member, ordered.slice(0, at)).map(({ fitted }) => fitted)
    const model = earlier.find(isInspected) ?? earlier[0]
    if (model) member.fitted = following(member.fitted, model)
  }
  // On a host that one rule inspects, a rule without a protocol admits no request, and may carry no credential.
  for (const member of members.filter(({ fitted }) => !fitted.protocol && fitted.tls !== 'skip')) {
    const model = neighbours(member, members).find(
      ({ preset, fitted: { protocol } }) =>
        (preset ?? member.preset) && (protocol === 'rest' || protocol === 'websocket'),
    )?.fitted
    if (!model) continue
    const { protocol, enforcement } = model
    member.fitted = { ...member.fitted, ...flagsOf(model), protocol, enforcement, access: 'full' }
  }
}

const neighbours = (member: Member, among: Member[]): Member[] =>
  among.filter((other) => other !== member && overlap(member.declared, other.declared))

const flagsOf = (endpoint: Endpoint): Endpoint =>
  Object.fromEntries(FLAGS.filter((flag) => endpoint[flag]).map((flag) => [flag, true]))

/** It never stops enforcing the endpoint's rules: such a difference stays, and is reported. */
function following(endpoint: Endpoint, model: Endpoint): Endpoint {
  if (!endpoint.host) return endpoint
  const connected = { ...endpoint, allowed_ips: model.allowed_ips }
  if (!isInspected(model)) return { ...connected, ...flagsOf(model) }
  if (endpoint.path !== model.path) return connected
  return {
    ...connected,
    ...Object.fromEntries(FLAGS.map((flag) => [flag, model[flag]])),
    tls: model.tls === 'skip' ? endpoint.tls : undefined,
    enforcement: endpoint.protocol && model.enforcement === 'enforce' ? 'enforce' : endpoint.enforcement,
  }
}

const TO_KEEP: Partial<Record<(typeof SETTINGS)[number], string>> = {
  allow_encoded_slash: 'To keep it, list the host under network.allow with allowEncodedSlash: true.',
  request_body_credential_rewrite: 'To keep it, give the credential for that host placement: body.',
}

function findingsOf(member: Member, members: Member[]): Finding[] {
  const { preset, declared, fitted } = member
  const others = neighbours(member, members)
  // A rule that is no preset's is at fault only if a preset has changed it.
  const cause = preset ?? (fitted === declared ? undefined : others.find((each) => each.preset)?.preset)
  if (!cause) return []
  const path = ['network', 'presets', cause.index]
  const where = `${declared.host ?? 'any host'}:${portsOf(declared).join()}`

  const rival = others.find((other) => disagreement(fitted, other.fitted).length > 0)
  if (rival) {
    const keys = disagreement(fitted, rival.fitted).join(', ')
    const message = `${describe(member)} and ${describe(rival)} both cover ${where} and differ in ${keys}, which OpenShell refuses`
    return [{ path, code: 'spec.preset', message, next: 'Remove one of them, or give both the same setting.' }]
  }
  return SETTINGS.filter((key) => declared[key] && !same(declared[key], fitted[key])).map((key) => ({
    path,
    severity: 'warning',
    code: 'spec.preset',
    message: `${key} of ${describe(member)} has no effect on ${where}, since another rule for that host decides it`,
    next: TO_KEEP[key],
  }))
}

function describe({ preset, rule, declared: { host } }: Member): string {
  if (preset) return `the preset ${preset.name}`
  return rule.startsWith('sandkeeper_allow_') ? `${host} under network.allow` : `the rule ${rule}`
}
