import { recentRevivals } from '../compare/budget.ts'
import { isAsAssumed } from '../compare/drift.ts'
import { homeOf, type SandboxRecord, withHome } from '../model/record.ts'
import { absent, ifPresent } from '../model/observation.ts'
import { isReady } from '../model/observed.ts'
import type { KindsOf } from '../model/step.ts'
import { same } from '../model/values.ts'
import { takenOver } from './handover.ts'
import type { Rules } from './rule.ts'

/** Clears `provisional`: the user has chosen which data the sandbox continues with. */
const claimed = ({ lineage, ...record }: SandboxRecord): SandboxRecord => ({
  ...record,
  lineage: lineage && { ...lineage, provisional: undefined },
})

/** These have no `done`: each effect checks its own result against checksums, which no observation could add to. */
export const dataRules: Rules<KindsOf<'workspace' | 'snapshot'>> = {
  'workspace.save': {
    touches: ['files'],
    title: ({ revival, atStop }) =>
      atStop ? 'copy the workspace' : revival ? 'rescue the workspace through the engine' : 'carry the workspace out',
    predict: () => ({ carried: true }),
    recordIntent: ({ revival }, record, { now }) => ({
      ...record,
      spareCopy: true,
      revivals: revival ? [...recentRevivals(record, now), now] : record.revivals,
    }),
    recordResult: ({ atStop }, record, { revisions: { applied } }) => {
      const { id, shape } = record.sandbox ?? {}
      // A copy out of a replacement that has not worked keeps the image that did, which a rollback needs.
      const isNewShape = applied !== undefined && !same(shape, applied.shape)
      const image = (isNewShape ? record.carry?.image : undefined) ?? record.sandbox?.image
      return id && image
        ? { ...record, spareCopy: undefined, carry: { from: id, image, home: homeOf(record), atStop } }
        : record
    },
  },
  'workspace.restore': {
    touches: ['inside'],
    title: () => 'put the workspace back',
    // A sandbox that had the copy before may have been given other keys and files since.
    recordResult: (_, { carry, ...record }, { sandbox, now }) => {
      const into = { id: ifPresent(sandbox)?.id ?? '', at: now, served: false }
      if (!carry) return record
      const home = { ...carry.home, restoring: record.restoring ?? carry.home.restoring }
      return { ...withHome(record, home), carry: { ...carry, into } }
    },
    needsReplan: (_, view, { desired }) => !isAsAssumed(view, desired),
  },
  // The record drops the copy before the file is deleted, so it never refers to a missing file.
  'workspace.discard': {
    touches: [],
    title: () => 'delete the carried copy',
    recordIntent: (_, record) => ({ ...record, carry: undefined, spareCopy: true }),
    predict: () => ({ carried: false }),
    recordResult: (_, record) => ({ ...record, spareCopy: undefined }),
  },
  'snapshot.create': {
    touches: ['snapshots'],
    title: ({ occasion }) => `take a ${occasion === 'final' ? 'final ' : ''}snapshot`,
    recordResult: ({ occasion }, record) => {
      if (occasion === 'manual') return { ...claimed(record), snapshotFailure: undefined }
      return occasion === 'scheduled' ? { ...record, snapshotFailure: undefined } : record
    },
    fail: ({ occasion }, record, _view, { message }) =>
      occasion === 'scheduled' ? { ...record, snapshotFailure: message } : record,
    undo: ({ thenStop }, after) =>
      thenStop && isReady(after)
        ? [{ kind: 'sandbox.stop', reason: 'the sandbox was started only for the snapshot' }]
        : [],
  },
  'snapshot.check': { touches: [], title: () => 'find room for the restore' },
  'snapshot.restore': {
    touches: ['inside'],
    impact: () => 'destructive',
    title: ({ file }) => `restore ${file.slice(file.lastIndexOf('/') + 1)}`,
    recordIntent: ({ file, keepLive }, record) => ({ ...record, restoring: { file, keepLive } }),
    predict: () => ({ inside: absent }),
    recordResult: ({ keepLive, takeover }, record, { now }) => {
      if (takeover) return { ...takenOver(record, takeover, { now, restored: true }), restoring: undefined }
      return { ...(keepLive ? claimed(record) : record), restoring: undefined }
    },
    // The restore changed no file, so the agent can start on its existing home.
    fail: ({ keepLive }, record, _view, { untouched }) =>
      keepLive && untouched ? { ...record, restoring: undefined } : record,
    needsReplan: () => true,
  },
}
