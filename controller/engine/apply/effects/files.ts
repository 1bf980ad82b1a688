import { okAsync } from 'neverthrow'
import type { Requests } from '../../../../agents/shared/protocol.ts'
import { fileDrift, guardedVariables } from '../../../../reconcilers/compare/drift.ts'
import { ifPresent } from '../../../../reconcilers/model/observation.ts'
import type { KindsOf } from '../../../../reconcilers/model/step.ts'
import { getOwn } from '../../../../reconcilers/model/values.ts'
import { layoutOf, markerOf } from '../../guest-requests.ts'
import { asRoot, type Effects, type EffectContext } from '../effect.ts'
import { writeConfigDefaults } from './config-defaults.ts'
import { writeConfiguration } from './configuration.ts'

export const fileEffects: Effects<KindsOf<'marker' | 'config' | 'files' | 'env' | 'layout'>> = {
  'marker.publish': ({ port }, io) => {
    const found = ifPresent(io.view.inside)?.marker
    if (found?.is === 'valid' && found.port === port && (found.owner === 'root' || !io.view.root)) return okAsync()
    const request = { path: markerOf(io.target.desired, port).path, port }
    return io.view.root ? asRoot(io, 'marker.publish', request) : io.runtime.guest(io.name, 'marker.publish', request)
  },
  'config.write': (_, io) => writeConfiguration(io),
  'config.lock': (_, io) =>
    writeConfigDefaults(io).andThen(() => asRoot(io, 'config.shield', { ...ownedLayout(io), on: true })),
  'config.unlock': (_, io) => asRoot(io, 'config.shield', { ...ownedLayout(io), on: false }),
  'layout.repair': (_, io) =>
    io.view.root
      ? asRoot(io, 'layout.repair', ownedLayout(io))
      : io.runtime.guest(io.name, 'layout.repair', ownedLayout(io)),
  'files.write': (_, { runtime, name, target: { desired }, view }) => {
    const inside = ifPresent(view.inside)
    const due = new Set(inside ? fileDrift(desired, inside) : Object.keys(desired.files))
    const owned = view.record.owned.files
    return runtime.guest(name, 'files.sync', {
      home: desired.manifest.home,
      write: Object.entries(desired.files)
        .filter(([path]) => due.has(path) || !owned.includes(path))
        .map(([path, { base64, executable }]) => ({ path, base64, executable, takeOver: !owned.includes(path) })),
      release: owned.filter((path) => !getOwn(desired.files, path)),
    })
  },
  'env.disarm': (_, { runtime, name, target: { desired } }) => {
    const { home, envFile = '' } = desired.manifest
    return runtime.guest(name, 'env.disarm', { home, file: envFile, variables: guardedVariables(desired) })
  },
}

/** The sandbox user is whoever exec ran the helper as. */
function ownedLayout({ target, view }: EffectContext): Requests['layout.repair'] {
  const { uid = -1, gid = -1 } = ifPresent(view.inside) ?? {}
  return { ...layoutOf(target.desired), owner: { uid, gid } }
}
