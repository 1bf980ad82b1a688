// The host folders that a spec mounts.
import { realpathSync, statSync } from 'node:fs'
import { homedir } from 'node:os'
import { dirname, isAbsolute, join, resolve } from 'node:path'
import { isWithin } from '../../../agents/archive/names.ts'
import { errorCode } from '../../../agents/shared/errors.ts'
import { isVolume } from '../../../agents/system/mounts.ts'
import type { Mount } from '../../../reconcilers/model/desired.ts'
import { compare, valueAt } from '../../../reconcilers/model/values.ts'
import type { Finding, ValidSpec } from '../../../reconcilers/spec/valid-spec.ts'
import { expandHome, resolvePath } from '../../util/paths.ts'
import { checkGatewayState } from './gateway-state.ts'
import { unreadable } from './inputs.ts'

/**
 * The mounts of the spec in `file`, with absolute paths and in a fixed order, or undefined if it has none. With
 * `anyMachine`, the spec may be for another machine, so a folder that is missing here is only a warning.
 */
export function mountsOf(
  { spec, host }: Pick<ValidSpec, 'spec' | 'host'>,
  { file, anyMachine }: { file: string; anyMachine: boolean },
  findings: Finding[],
): Mount[] | undefined {
  if (host.runtime === 'local') return undefined
  findings.push(...checkDriverMounts(spec))
  if (!spec.mounts?.length) return undefined
  const mounts = spec.mounts.map(({ from: written, to, writable }, index): Mount => {
    const path = ['mounts', index, 'from']
    const from = resolvePath(dirname(file), written)
    try {
      mustBeMountable(from)
    } catch (error) {
      const mayBeElsewhere = anyMachine && errorCode(error) === 'ENOENT' && isAbsolute(expandHome(written))
      findings.push({ ...unreadable(path, written, error), ...(mayBeElsewhere && { severity: 'warning' }) })
    }
    const exposed = exposedBy(from, writable ? file : undefined)
    const refusal = checkGatewayState(from, path)
    if (refusal) findings.push(refusal)
    else if (exposed) {
      const message = `with ${written} mounted, the agent can ${exposed}`
      findings.push({
        path,
        severity: 'warning',
        code: 'spec.mount',
        message,
        next: 'Mount only the folder that the agent needs.',
      })
    }
    return { from, to: to.replace(/\/$/, ''), writable: writable || undefined }
  })
  return mounts.sort((a, b) => compare(a.to, b.to))
}

/** `openshell.driverConfig` can bind a host path too. The source of a volume is a name, and never absolute. */
function checkDriverMounts({ openshell }: ValidSpec['spec']): Finding[] {
  return Object.entries(openshell?.driverConfig ?? {}).flatMap(([driver, config]) => {
    const mounts = valueAt(config, ['mounts'])
    return (Array.isArray(mounts) ? mounts : []).flatMap((mount, index) => {
      const source = valueAt(mount, ['source'])
      const path = ['openshell', 'driverConfig', driver, 'mounts', index, 'source']
      return (typeof source === 'string' && isAbsolute(source) && checkGatewayState(resolve(source), path)) || []
    })
  })
}

function mustBeMountable(folder: string): void {
  if (/:|\s$/.test(folder)) throw new Error(`OpenShell mounts no path with a ":" or a final space, as "${folder}" has`)
  if (!statSync(folder).isDirectory()) throw new Error('it is not a folder')
  if (isVolume(realpathSync(folder)))
    throw new Error("it is in a container engine's volume, which openshell.driverConfig mounts by name")
}

/** Below the home folder. */
const KEY_FOLDERS = [
  '.ssh',
  '.gnupg',
  '.aws',
  '.config/openshell',
  '.config/sandkeeper',
  '.config/sops',
  '.local/state/sandkeeper',
]

function exposedBy(folder: string, writableSpec: string | undefined): string | undefined {
  const holds = (path: string): boolean => folder === '/' || isWithin(folder, path)
  if (holds(homedir())) return 'reach your whole home folder, and the keys in it'
  const keys = KEY_FOLDERS.find((each) => holds(join(homedir(), each)) || isWithin(join(homedir(), each), folder))
  if (keys) return `reach ~/${keys}, which holds keys`
  return writableSpec && holds(writableSpec) ? 'change its own spec' : undefined
}
