import type { AgentDefinition } from '../../agents/shared/definition.ts'
import type { DesiredFile, Mount, Range } from '../model/desired.ts'
import type { Policy } from '../model/policy.ts'
import { getOwn } from '../model/values.ts'
import type { Preset } from './presets/preset.ts'
import type { HostSpec, SandboxSpec } from './schema.ts'

/** A valid Sandbox document, together with everything that it names except its secrets. */
export interface ValidSpec {
  name: string
  labels: Record<string, string>
  spec: SandboxSpec
  agent: AgentDefinition
  host: HostSpec
  policy: Policy
  /** The presets that `network.presets` names by path, by that path. */
  presetFiles?: Record<string, Preset>
  files: Record<string, DesiredFile>
  mounts?: Mount[]
  /** The folder that the image is built from, if it is built, and a digest of its content. */
  buildContext?: { path: string; digest: string }
}

/** A fault in a document, at a path within it. */
export interface Finding {
  path: (string | number)[]
  code: string
  message: string
  next?: string
  severity?: 'warning'
  /** Point at the key, not at its value. */
  onKey?: boolean
}

export function parseRange(text: string): Range {
  const [first = 0, last = 0] = text.split('-').map(Number)
  return [first, last]
}

export function rangeOf(agentName: string, agent: AgentDefinition, host: HostSpec, port: string): Range {
  const range = getOwn(getOwn(host.portRanges, agentName), port) ?? getOwn(agent.manifest.processes, port)?.range
  return parseRange(range ?? '')
}

export function portRequest(port: NonNullable<SandboxSpec['ports']>[string]): { pinned?: number; bind: string } {
  const { port: number, bind = '127.0.0.1' } = typeof port === 'object' ? port : { port }
  return typeof number === 'number' ? { pinned: number, bind } : { bind }
}
