// The Sandbox fields that a Host gives, as defaults and as overrides. A fault in one is located in the Host.
import { dirname, isAbsolute, relative, resolve } from 'node:path'
import { getOwn, isObject, valueAt } from '../../../reconcilers/model/values.ts'
import { withDefaults } from '../../../reconcilers/spec/defaults.ts'
import { mountedIn } from '../../../reconcilers/spec/mounts.ts'
import { withOverride } from '../../../reconcilers/spec/overrides.ts'
import { pathsIn } from '../../../reconcilers/spec/references.ts'
import type { Finding } from '../../../reconcilers/spec/valid-spec.ts'
import { isInHome } from '../../util/paths.ts'
import type { SpecDocument } from './documents.ts'
import { runCommandsIn, setAt } from './hosts.ts'
import type { Parsed } from './parse.ts'

type Path = Finding['path']
type Host = SpecDocument<'Host'>

export function withHostDefaults(sandbox: Parsed, host: Host | undefined): Parsed {
  const given = valueAt(sandbox.data, ['spec']) ?? {}
  if (!host?.valid || !host.document.spec?.defaults) return sandbox
  const defaults = rebased(host.document.spec.defaults, host, sandbox)
  const isDefault = (path: Path): boolean => {
    let [own, inherited]: unknown[] = [given, defaults]
    for (const key of path) {
      if (!isObject(own)) return false
      ;[own, inherited] = [own, inherited].map((each) => valueAt(each, [String(key)]))
      if (own === undefined || own === null) return inherited !== undefined
    }
    return false
  }
  return merged(sandbox, withDefaults(defaults, given), { host, at: ['defaults'], has: isDefault })
}

export const overrideOf = (host: Host | undefined, name: string): Record<string, unknown> | undefined =>
  host?.valid ? getOwn(host.document.spec?.overrides, name) : undefined

export function withHostOverride(sandbox: Parsed, name: string, host: Host | undefined): Parsed {
  const [spec, given] = [valueAt(sandbox.data, ['spec']), overrideOf(host, name)]
  if (!host || !given || !isObject(spec)) return sandbox
  const override = rebased(given, host, sandbox)
  const isOverridden = (path: Path): boolean => {
    let inner: unknown = override
    for (const key of path) inner = isObject(inner) ? getOwn(inner, String(key)) : inner
    return path.length > 0 && inner !== undefined
  }
  return merged(sandbox, withOverride(spec, override), { host, at: ['overrides', name], has: isOverridden })
}

/** A copy of the fields, whose paths start at the Sandbox's file instead of the Host's. */
function rebased<T extends object>(fields: T, host: Host, sandbox: Parsed): T {
  const copy = structuredClone(fields)
  const folder = dirname(host.parsed.file)
  for (const { path, value } of [...pathsIn(copy), ...mountedIn(copy)]) {
    if (isAbsolute(value) || isInHome(folder, value)) continue
    setAt(copy, path, relative(dirname(sandbox.file), resolve(folder, value)) || '.')
  }
  runCommandsIn(folder, copy)
  return copy
}

/** The Sandbox with this spec. `has` tells whether a path in the spec comes from the Host, where it stands below `at`. */
function merged(sandbox: Parsed, spec: unknown, from: { host: Host; at: string[]; has(path: Path): boolean }): Parsed {
  if (!isObject(sandbox.data)) return sandbox
  const origin = ([top, ...rest]: Path): [Parsed, Path] =>
    top === 'spec' && from.has(rest)
      ? [from.host.parsed, ['spec', ...from.at, ...rest]]
      : [sandbox, top === undefined ? [] : [top, ...rest]]
  return {
    ...sandbox,
    data: { ...sandbox.data, spec },
    locate: (path, onKey) => {
      const [parsed, at] = origin(path)
      return parsed.locate(at, onKey)
    },
    spelling: (path) => {
      const [parsed, at] = origin(path)
      return parsed.spelling(at)
    },
  }
}
