// What a schema cannot say about Host and Agent documents. Paths are relative to their `spec`.
import type { AgentDefinition } from '../../agents/shared/definition.ts'
import { RUN_FOLDER, WORKSPACE } from '../../agents/shared/layout.ts'
import type { Manifest } from '../../agents/shared/manifest.ts'
import type { Range } from '../model/desired.ts'
import { getOwn } from '../model/values.ts'
import { parseRange, rangeOf, type Finding } from './valid-spec.ts'
import { checkBackup } from './check-backup.ts'
import type { HostSpec } from './schema.ts'
import { didYouMean } from './suggest.ts'

export function* checkHost(host: HostSpec, agents: ReadonlyMap<string, AgentDefinition>): Generator<Finding> {
  yield* checkBackup(host.backup)
  for (const [name, ranges] of Object.entries(host.portRanges ?? {})) {
    const agent = agents.get(name)
    if (!agent) {
      yield { ...unknownAgent(name, agents), path: ['portRanges', name], onKey: true }
      continue
    }
    const ports = Object.keys(agent.manifest.processes)
    const all = ports.map((port): [string, Range] => [port, rangeOf(name, agent, host, port)])
    for (const port of Object.keys(ranges)) {
      const path = ['portRanges', name, port]
      if (getOwn(agent.manifest.processes, port)) yield* checkRange(path, port, all)
      else {
        const message = `${name} has no port "${port}"`
        yield { path, onKey: true, code: 'spec.unknown-port', message, next: didYouMean(port, ports) }
      }
    }
  }
}

export function* checkManifest({ processes, marker, home }: Manifest): Generator<Finding> {
  const all = Object.entries(processes).map(([port, { range }]): [string, Range] => [port, parseRange(range)])
  for (const [port, { command }] of Object.entries(processes)) {
    yield* checkRange(['processes', port, 'range'], port, all)
    if (!command.some((word) => word.includes('{{serverKey}}'))) continue
    yield {
      path: ['processes', port, 'command'],
      code: 'spec.literal-secret',
      message: 'arguments show in process lists, so a command cannot use {{serverKey}}',
      next: 'Pass the key under env.',
    }
  }
  if (marker && (!/^\/run\/[^/]+\/[^/]+$/.test(marker) || marker.startsWith(`${RUN_FOLDER}/`))) {
    const message = 'the marker needs a folder of its own in /run, since that folder is made read-only'
    yield { path: ['marker'], code: 'spec.invalid', message, next: 'Write it as /run/my-agent/api-port.' }
  }
  if (!home.startsWith(`${WORKSPACE}/`)) {
    yield { path: ['home'], code: 'spec.invalid', message: 'the home must be a folder in /sandbox' }
  }
}

export const unknownAgent = (name: string, agents: ReadonlyMap<string, AgentDefinition>): Finding => ({
  path: ['agent'],
  code: 'spec.unknown-agent',
  message: `there is no agent "${name}"`,
  next: didYouMean(name, [...agents.keys()]),
})

function* checkRange(path: string[], port: string, all: [string, Range][]): Generator<Finding> {
  const [first, last] = all.find(([name]) => name === port)?.[1] ?? [0, 0]
  if (first < 1024 || last > 65535 || first > last) {
    const next = 'Write the lower port first, and keep both within 1024-65535.'
    yield { path, code: 'spec.port-range', message: `${first}-${last} is not a usable range`, next }
    return
  }
  for (const [other, range] of all) {
    if (other === port || range[0] > last || range[1] < first) continue
    const message = `the ${port} range, ${first}-${last}, overlaps the ${other} range, ${range.join('-')}`
    yield { path, code: 'spec.range-overlap', message, next: 'Give each port of an agent its own range.' }
  }
}
