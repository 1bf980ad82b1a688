import { type Image, imageTag, type Packages } from '../model/desired.ts'
import { canonical, unique } from '../model/values.ts'
import type { ValidSpec } from './valid-spec.ts'

/** The image with the spec's packages on it, and their part of the sandbox's shape. Order and repeats count for nothing. */
export function withPackages(base: Image, { spec, host }: ValidSpec): { image: Image; shape: Record<string, string> } {
  const lists = Object.entries(spec.packages ?? {})
    .filter(([, names]) => names.length > 0)
    .map(([manager, names]) => [manager, unique(names).sort()] as const)
  if (lists.length === 0 || host.runtime === 'local') return { image: base, shape: {} }
  const packages: Packages = Object.fromEntries(lists)
  const tag = imageTag(spec.agent, base.tag, { packages: canonical(packages) })
  return {
    image: { ...base, tag, layer: { base: base.tag, packages } },
    shape: Object.fromEntries(lists.map(([manager, names]) => [`packages.${manager}`, names.join(' ')])),
  }
}
