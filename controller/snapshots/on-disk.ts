import { existsSync, linkSync, rmSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { tryAsync } from '../util/result.ts'
import { syncFolder } from '../state/disk.ts'
import { CARRIED } from '../state/sandbox-files.ts'
import type { Archives } from './archives.ts'
import { restoreWorkspace, checkFit, checkRoom, restore } from './put-back.ts'
import { FolderStore } from './folder-store.ts'
import { notesOf } from './findings.ts'
import type { SnapshotStore } from './store.ts'
import { verifyArchive } from './tar.ts'
import { saveWorkspace, takeSnapshot } from './take.ts'

/** Keeps snapshots in `store`. The workspace copy of a replacement is always in the state folder. */
export function archivesOnDisk(stateDir: string, store: SnapshotStore = new FolderStore(stateDir)): Archives {
  const carriedFile = (name: string): string => join(stateDir, 'sandboxes', name, CARRIED)

  return {
    list: (name, folder) => tryAsync('snapshot.io', 'could not list the snapshots', () => store.list(name, folder)),
    listAll: () =>
      tryAsync('snapshot.io', 'could not list the snapshots', () => store.names().flatMap((name) => store.list(name))),
    inspect: (file) => tryAsync('snapshot.corrupt', `${file} is not sound`, () => verifyArchive(file)).map(notesOf),
    remove: (files) =>
      tryAsync('snapshot.io', 'could not delete the snapshot', () => files.forEach((file) => store.remove(file))),
    useFolder: (folder) => tryAsync('snapshot.io', `could not use ${folder}`, () => store.use(folder)),
    verify: (file, desired) =>
      tryAsync('snapshot.corrupt', `${file} cannot be restored`, () => checkFit(file, desired)),
    endLineage: (name) =>
      tryAsync('snapshot.io', 'could not mark the snapshots of the destroyed sandbox', () => store.endLineage(name)),
    renameSnapshots: (request) => tryAsync('snapshot.io', 'could not move the snapshots', () => store.rename(request)),
    checkRoom,
    snapshot: (request) =>
      tryAsync('snapshot.failed', 'nothing was saved', () =>
        takeSnapshot(store, request, carriedFile(request.desired.name)),
      ),
    restore: (request) => restore(store, request),

    hasCarried: (name) =>
      tryAsync('state.io', 'could not check for the workspace copy', () => existsSync(carriedFile(name))),
    saveWorkspace: (desired, from) =>
      tryAsync('replace.copy', 'there is no verified copy, so nothing was deleted', () =>
        saveWorkspace(desired, from, carriedFile(desired.name)),
      ),
    restoreWorkspace: (desired, runtime) =>
      tryAsync('replace.restore', 'the copy is kept', () =>
        restoreWorkspace(desired, runtime, carriedFile(desired.name)),
      ),
    linkCarried: (from, to) =>
      tryAsync('state.io', 'could not link the workspace copy', () => {
        linkSync(carriedFile(from), carriedFile(to))
        syncFolder(dirname(carriedFile(to)))
      }),
    discardCarried: (name) =>
      tryAsync('state.io', 'could not delete the workspace copy', () => rmSync(carriedFile(name), { force: true })),
  }
}
