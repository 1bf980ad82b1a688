import { configDrift, fileDrift, overriddenVariables } from '../compare/drift.ts'
import { ifPresent } from '../model/observation.ts'
import { canonical, unique } from '../model/values.ts'
import type { KindsOf } from '../model/step.ts'
import type { Rules } from './rule.ts'

export const fileRules: Rules<KindsOf<'marker' | 'config' | 'files' | 'env' | 'layout'>> = {
  'marker.publish': {
    touches: ['inside'],
    title: () => 'publish the port marker',
    done: ({ port }, view) => {
      const marker = ifPresent(view.inside)?.marker
      return marker?.is === 'valid' && marker.port === port
    },
  },
  'config.write': {
    touches: ['inside'],
    title: () => "write the agent's configuration",
    recordIntent: (_, record, _view, { desired }) => {
      const keys = [...record.owned.keys, ...desired.config.map(({ path }) => path)]
      const distinct = [...new Map(keys.map((path) => [canonical(path), path])).values()]
      return { ...record, owned: { ...record.owned, keys: distinct } }
    },
    done: (_, { inside }, { desired }) =>
      inside.is === 'present' && inside.value.config.is === 'parsed' && configDrift(desired, inside.value).length === 0,
    recordResult: (_, record, _view, { desired }) => ({
      ...record,
      owned: { ...record.owned, keys: desired.config.map(({ path }) => path) },
    }),
  },
  'config.lock': {
    touches: ['inside'],
    title: () => 'make the configuration read-only',
    done: (_, view) => ifPresent(view.inside)?.shield === 'on',
  },
  'config.unlock': {
    touches: ['inside'],
    title: () => 'make the configuration writable',
    done: (_, { inside }) => inside.is === 'present' && !inside.value.shield,
  },
  'layout.repair': {
    touches: ['inside'],
    title: () => "repair owners and modes of the agent's files",
    done: (_, { inside, root }) =>
      inside.is === 'present' && (!inside.value.misowned || (inside.value.misowned.foreign && !root)),
    needsReplan: (_, { inside }, { desired }, rest) =>
      inside.is === 'present' &&
      (inside.value.config.is === 'refused' ||
        (configDrift(desired, inside.value).length > 0 && !rest.some(({ kind }) => kind === 'config.write'))),
  },
  'files.write': {
    touches: ['inside'],
    title: () => 'write files',
    recordIntent: (_, record, _view, { desired }) => ({
      ...record,
      owned: { ...record.owned, files: unique([...record.owned.files, ...Object.keys(desired.files)]) },
    }),
    done: (_, { inside }, { desired }) => inside.is === 'present' && fileDrift(desired, inside.value).length === 0,
    recordResult: (_, record, _view, { desired }) => ({
      ...record,
      owned: { ...record.owned, files: Object.keys(desired.files) },
    }),
  },
  'env.disarm': {
    touches: ['inside'],
    title: () => 'comment out overriding variables',
    done: (_, { inside }, { desired }) =>
      inside.is === 'present' && overriddenVariables(desired, inside.value).length === 0,
  },
}
