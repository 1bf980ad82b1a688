// Host folders, in the configuration of OpenShell's Docker and Podman drivers.
import type { Desired } from '../../../reconcilers/model/desired.ts'
import { isObject } from '../../../reconcilers/model/values.ts'

/** How each line's gateway says that it mounts no host folder. */
export const MOUNTS_REFUSED = /enable_bind_mounts|allow_driver_config|resource admission is enabled/

/** Returns the part of `driverConfig` that is for `driver`. */
export function getDriverSettings(driverConfig: Desired['driverConfig'], driver: string): Record<string, unknown> {
  const settings = driverConfig?.[driver]
  return isObject(settings) ? settings : {}
}

/** The spec's `driverConfig`, with the mounts after those that it has for this driver. */
export function withMounts(
  { driverConfig = {}, mounts = [] }: Pick<Desired, 'driverConfig' | 'mounts'>,
  driver: string,
): Record<string, unknown> {
  const own = getDriverSettings(driverConfig, driver)
  const binds = mounts.map(({ from, to, writable }) => ({
    type: 'bind',
    source: from,
    target: to,
    read_only: !writable,
  }))
  return { ...driverConfig, [driver]: { ...own, mounts: [own.mounts ?? [], binds].flat() } }
}
