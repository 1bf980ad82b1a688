// A gateway's state holds its CA, its signing keys and its database, with every provider's credentials.
import { existsSync, realpathSync } from 'node:fs'
import { homedir } from 'node:os'
import { join, resolve } from 'node:path'
import { isWithin } from '../../../agents/archive/names.ts'
import type { Finding } from '../../../reconcilers/spec/valid-spec.ts'

const HOMEBREW_PREFIXES = ['/opt/homebrew', '/usr/local', '/home/linuxbrew/.linuxbrew']

function listStateDirectories(): string[] {
  const { XDG_STATE_HOME, HOMEBREW_PREFIX, OPENSHELL_LOCAL_TLS_DIR } = process.env
  return [
    join(homedir(), '.local/state/openshell'),
    join(homedir(), 'snap/openshell'),
    '/var/snap/openshell',
    XDG_STATE_HOME && join(XDG_STATE_HOME, 'openshell'),
    OPENSHELL_LOCAL_TLS_DIR,
    ...[HOMEBREW_PREFIX, ...HOMEBREW_PREFIXES].map((prefix) => prefix && join(prefix, 'var/openshell')),
  ].flatMap((directory) => (directory ? resolve(directory) : []))
}

const resolveLinks = (path: string): string => (existsSync(path) ? realpathSync(path) : path)

/** An error for the field at `path` if the mount's `source` is in a gateway's state directory, or contains one. */
export function checkGatewayState(source: string, path: Finding['path']): Finding | undefined {
  const mounted = resolveLinks(source)
  const exposed = listStateDirectories().find((directory) => {
    const real = resolveLinks(directory)
    return isWithin(real, mounted) || (existsSync(real) && (mounted === '/' || isWithin(mounted, real)))
  })
  if (!exposed) return undefined
  return {
    path,
    code: 'spec.mount',
    message: `a mount of ${source} exposes ${exposed}, which holds the gateway's CA, keys and database`,
    next: 'Mount only the directory that the agent needs.',
  }
}
