// What a schema cannot say about one Sandbox. Paths are relative to its `spec`.
import { milliseconds, getOwn } from '../model/values.ts'
import { checkChannels } from './check-channels.ts'
import { checkPlaintextUrls } from './check-plaintext.ts'
import { checkInference } from './check-inference.ts'
import { checkLiterals } from './check-literals.ts'
import { checkLocalSandbox } from './check-local.ts'
import { checkVerify } from './check-verify.ts'
import { checkMounts } from './mounts.ts'
import { portRequest, rangeOf, type ValidSpec, type Finding } from './valid-spec.ts'
import { leavesOf, renderAsVariables } from './build-desired.ts'
import { didYouMean } from './suggest.ts'
import { parseDestination, type Expansion } from './expand/expansion.ts'
import { expand } from './expand/expand.ts'

type CheckInput = Pick<ValidSpec, 'spec' | 'agent' | 'host'>

const STEERING_VARIABLE = /^(PATH|HOME|(LD|DYLD|XDG|OPENSHELL|SSL_CERT)_\w+|\w+_PROXY|NODE_OPTIONS|v\d+_\w+)$/i

export function checkSandbox(subject: CheckInput): Finding[] {
  const wiring = expand(subject.spec, subject.host)
  return [
    ...checkPorts(subject),
    ...checkExposure(subject),
    ...checkSupport(subject),
    ...checkLocalSandbox(subject),
    ...checkRelease(subject),
    ...checkMounts(subject),
    ...checkInference(subject.spec.agent, subject.agent, wiring.settings),
    ...checkChannels(subject),
    ...checkDestinations(subject, wiring),
    ...checkPlaintextUrls(subject, wiring),
    ...checkOverlaps(subject, wiring),
    ...checkVerify(subject, wiring),
    ...checkIntervals(subject),
    ...checkLiterals(subject.spec),
  ]
}

function* checkPorts({ spec, agent, host }: CheckInput): Generator<Finding> {
  for (const [name, request] of Object.entries(spec.ports ?? {})) {
    const path = ['ports', name]
    if (!getOwn(agent.manifest.processes, name)) {
      const next = didYouMean(name, Object.keys(agent.manifest.processes))
      yield { path, onKey: true, code: 'spec.unknown-port', message: `${spec.agent} has no port "${name}"`, next }
      continue
    }
    const { pinned } = portRequest(request)
    const [first, last] = rangeOf(spec.agent, agent, host, name)
    if (pinned === undefined || spec.adopt || (pinned >= first && pinned <= last)) continue
    yield {
      path,
      code: 'spec.port-range',
      message: `port ${pinned} is outside the ${name} range of ${spec.agent}, ${first}-${last}`,
      next: `Choose a port in that range, or set portRanges.${spec.agent}.${name} in a Host document.`,
    }
  }
}

function* checkExposure({ spec, agent }: CheckInput): Generator<Finding> {
  for (const name of agent.portsWithoutLogin ?? []) {
    const { bind } = portRequest(getOwn(spec.ports, name) ?? 'auto')
    if (bind.startsWith('127.')) continue
    yield {
      path: ['ports', name, 'bind'],
      severity: 'warning',
      code: 'spec.no-login',
      message: `the ${name} of ${spec.agent} has no login, so whoever reaches it at ${bind} controls the agent`,
      next: 'Remove bind. "sandkeeper status NAME" then gives the ssh command that reaches it from another machine.',
    }
  }
}

function* checkSupport({ spec, agent, host }: CheckInput): Generator<Finding> {
  const lacks = (path: string[], what: string, next: string): Finding => ({
    path,
    code: 'spec.unsupported',
    message: `agent ${spec.agent} ${what}`,
    next,
  })
  for (const field of ['mcpServers', 'channels', 'webSearch'] as const) {
    if (spec[field] && !agent.render) yield lacks([field], `takes no ${field}`, 'Use agentConfig, env and credentials.')
  }
  for (const field of ['agentConfig', 'readOnlyConfig'] as const) {
    if (spec[field] && !agent.manifest.config)
      yield lacks([field], 'has no configuration file', 'Set config in the Agent document.')
  }
  if (typeof spec.image === 'object' && !('build' in spec.image)) {
    const releases = agent.builtIn && (agent.builtIn.version || !spec.image.version)
    if (!releases) yield lacks(['image'], 'has no releases to choose from', 'Name an image, or a folder to build.')
  }
  if (spec.adopt && host.runtime === 'local') {
    const message = 'the local runtime has no sandboxes to adopt'
    yield {
      path: ['adopt'],
      code: 'spec.unsupported',
      message,
      next: 'Remove the field, or use a Host with OpenShell.',
    }
  }
  if (!spec.image && !spec.adopt && !agent.builtIn && !agent.image && host.runtime !== 'local') {
    yield lacks(['agent'], 'has no image', 'Set image here, or in the Agent document.')
  }
  for (const [index, rule] of (spec.network?.allow ?? []).entries()) {
    if (agent.manifest.binaries?.length || (typeof rule === 'object' && rule.binaries)) continue
    yield lacks(['network', 'allow', `${index}`], 'lists no binaries', 'Set binaries here, or in the Agent document.')
  }
}

function* checkRelease({ spec: { image, adopt }, agent, host }: CheckInput): Generator<Finding> {
  if (typeof image !== 'object' || 'build' in image || adopt || host.runtime === 'local') return
  const fault = agent.release?.(image.version, image.args ?? {}).fault
  if (fault) yield { path: ['image', image.version ? 'version' : 'args'], code: 'spec.unsupported', ...fault }
}

function* checkIntervals({ spec }: CheckInput): Generator<Finding> {
  const intervals = [
    { path: ['snapshots', 'every'], value: spec.snapshots?.every },
    { path: ['heal', 'startup'], value: spec.heal?.startup },
    { path: ['verify', 'timeout'], value: spec.verify?.timeout },
    ...Object.entries(spec.checks ?? {}).map(([name, { every }]) => ({
      path: ['checks', name, 'every'],
      value: every,
    })),
  ]
  for (const { path, value } of intervals) {
    if (value && milliseconds(value) < 1000)
      yield { path, code: 'spec.invalid', message: `${path.join('.')} must be 1s or more` }
  }
}

function* checkDestinations({ spec, host }: CheckInput, { links }: Expansion): Generator<Finding> {
  const allowed = (spec.network?.allow ?? []).map((rule, index) => ({
    path: ['network', 'allow', `${index}`],
    destinations: [parseDestination(typeof rule === 'string' ? rule : rule.host)],
  }))
  for (const { path, destinations } of [...links, ...allowed]) {
    if (destinations.length === 0) yield { path, code: 'spec.url', message: 'this is not a valid URL' }
    for (const { host: name, port } of destinations) {
      if (port < 1 || port > 65535) yield { path, code: 'spec.url', message: `${port} is not a port` }
      if (/^\*+(\.[^.]*)?$|\..*\*/.test(name)) {
        yield { path, code: 'spec.url', message: `"${name}" is too wide`, next: 'Write it as *.example.com.' }
      }
      if (host.runtime === 'local' || !/^(.*\.)?localhost\.?$|^127\.[\d.]+$|^0\.0\.0\.0$|^\[::1?\]$/.test(name))
        continue
      yield {
        path,
        code: 'spec.localhost',
        message: `inside a sandbox, ${name} is the sandbox itself`,
        next: `For a server on this host, write host.openshell.internal:${port}, and let it listen on an address that containers reach.`,
      }
    }
  }
}

/** Two fields must not set one variable, key or file: one of them would lose silently. */
function* checkOverlaps({ spec, agent }: CheckInput, { settings, links }: Expansion): Generator<Finding> {
  const { manifest } = agent
  const rendered = (agent.render ?? renderAsVariables)(settings)
  const clash = (path: string[], what: string): Finding => ({
    path,
    onKey: true,
    code: 'spec.overlap',
    message: `${what} is already set by sandkeeper or by another field`,
    next: 'Remove it here.',
  })

  const templates = [manifest.env, ...Object.values(manifest.processes).map(({ env }) => env)]
  const derived = templates.flatMap((env) => Object.entries(env ?? {})).filter(([, value]) => value.includes('{{'))
  const taken = new Set([...derived.map(([name]) => name), ...Object.keys(rendered.env), ...rendered.unset])
  const variables = [
    ...links.flatMap(({ path, credentials }) => Object.keys(credentials).map((name) => ({ name, path }))),
    ...Object.keys(spec.env ?? {}).map((name) => ({ name, path: ['env', name] })),
  ]
  for (const name of Object.keys(spec.credentials ?? {}).filter((each) => STEERING_VARIABLE.test(each))) {
    const message = `${name} configures the programs that send credentials, so a credential cannot have that name`
    yield { path: ['credentials', name], onKey: true, code: 'spec.overlap', message, next: 'Choose another name.' }
  }
  for (const { name, path } of variables) {
    if (taken.has(name)) yield clash(path, `the variable ${name}`)
    taken.add(name)
  }

  for (const { path } of leavesOf(spec.agentConfig ?? {})) {
    const overlaps = rendered.config.some((entry) => entry.path.every((key, i) => (path[i] ?? key) === key))
    if (overlaps) yield clash(['agentConfig', ...path], path.join('.'))
  }
  for (const path of Object.keys(spec.files ?? {})) {
    const reserved = [manifest.config?.file, manifest.envFile, manifest.pidFile?.file].includes(path)
    if (!reserved && !/^\.sandkeeper(\/|$)/.test(path)) continue
    yield { ...clash(['files', path], `the file ${path}`), next: 'Use agentConfig, env or credentials instead.' }
  }
}
