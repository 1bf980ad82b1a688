import { basename, resolve } from 'node:path'
import { watch } from 'chokidar'

/** Long enough for an editor's save or a checkout to end. */
const QUIET_MS = 300

export interface FileWatch {
  /** Also watches these. Specs name more files as they change. */
  add(paths: string[]): void
  close(): Promise<void>
}

/** Calls back once things have gone quiet. An event that gets lost is covered by the resync. */
export function watchFiles(paths: string[], stateDir: string, onChange: () => void): FileWatch {
  const watched = new Set(paths.map((path) => resolve(path)))
  const ignored = (path: string): boolean => path === stateDir || ['.git', 'node_modules'].includes(basename(path))
  const watcher = watch([...watched], { ignoreInitial: true, ignored })
  let timer: NodeJS.Timeout | undefined
  const changed = (): void => {
    clearTimeout(timer)
    timer = setTimeout(onChange, QUIET_MS)
  }
  // What changed before the watch was in place must not wait for the resync.
  watcher
    .on('all', changed)
    .on('ready', changed)
    .on('error', () => undefined)

  return {
    add: (more) => void watcher.add(more.filter((path) => watched.size < watched.add(path).size)),
    close: () => (clearTimeout(timer), watcher.close()),
  }
}
