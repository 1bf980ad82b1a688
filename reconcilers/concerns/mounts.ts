import { err } from 'neverthrow'
import type { Capabilities } from '../model/observed.ts'
import { problem } from '../model/problem.ts'
import { type Context, propose, type ReconcilerResult } from './reconciler.ts'
import { replacementOf } from './replace.ts'

/** What to do on a gateway so that it mounts host folders. OpenShell tells nobody whether that has been done. */
export function permitMounts({
  driver = 'docker',
  admitsResources,
}: Pick<Capabilities, 'driver' | 'admitsResources'>): string {
  const table = `openshell.drivers.${driver}`
  const settings = admitsResources
    ? `enable_bind_mounts = true and allow_driver_config = true under [${table}], and enabled = false under [${table}.resource_admission]`
    : `enable_bind_mounts = true under [${table}]`
  return `In the gateway's gateway.toml, set ${settings}. Then restart the gateway.`
}

/** Refuses to create a sandbox with mounts on a gateway that cannot see this host's directories. */
export function mounts(context: Context): ReconcilerResult {
  const { target, view } = context
  const createsSandbox = view.sandbox.is === 'absent' || replacementOf(context) !== undefined
  if (!target.desired.mounts || target.fallback || !createsSandbox || view.capabilities.engine) return propose()
  const message = 'mounts are unavailable, since no Docker or Podman on this host serves this gateway'
  return err(problem('mounts.unavailable', message, 'Remove mounts, and send the files with "sandkeeper cp".'))
}
