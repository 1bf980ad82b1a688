import { setTimeout as sleep } from 'node:timers/promises'
import { answers } from '../agents/system/http-probe.ts'
import { isAlive, terminate } from '../agents/system/processes.ts'
import { describeLocation, type Location } from '../reconcilers/model/record.ts'
import { backupsWithRestic } from './backups/with-restic.ts'
import { archivesOnDisk } from './snapshots/on-disk.ts'
import { tryAsync, memoize } from './util/result.ts'
import { lookAtServer } from './host/model-server.ts'
import { sendLazily } from './host/send-lazily.ts'
import { readNemoclaw } from './host/nemoclaw.ts'
import { canBind, listeners } from './host/sockets.ts'
import { localRuntime } from './runtimes/local/runtime.ts'
import { openShellHost } from './runtimes/openshell/cli.ts'
import { cliFolderOf, withFolderOnPath } from './host/cli-folder.ts'
import { openShellRuntime } from './runtimes/openshell/runtime.ts'
import { realDisk } from './state/disk.ts'
import { Store } from './state/store.ts'
import type { Dependencies } from './engine/dependencies.ts'

export function createDependencies(stateDir: string, env: NodeJS.ProcessEnv = process.env): Dependencies {
  const openshell = memoize((folder: string) => openShellHost(withFolderOnPath(env, folder)))
  const disk = realDisk(stateDir)
  return {
    store: new Store(disk),
    backups: backupsWithRestic(disk, env),
    archives: archivesOnDisk(stateDir),
    runtime: memoize(
      (place: Location) =>
        place.runtime === 'local'
          ? localRuntime(stateDir, env)
          : openShellRuntime(openshell(cliFolderOf(place.gateway, env)), place),
      describeLocation,
    ),
    selectedGateway: openshell('').selectedGateway,
    host: {
      listeners,
      canBind,
      answers,
      isAlive,
      post: (url, body) =>
        sendLazily('POST', url, { 'content-type': 'application/json' }, JSON.stringify(body), env).then(
          ({ status }) => status >= 200 && status < 300,
          () => false,
        ),
      end: (tunnel) => tryAsync('forward.stuck', 'could not end the tunnel', () => terminate([tunnel], 2000)),
      lookAtServer: (query) => lookAtServer(query, env),
      nemoclaw: () => readNemoclaw(env),
    },
    clock: { now: Date.now, sleep },
  }
}
