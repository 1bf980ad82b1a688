import { memoize, type AsyncResult } from '../util/result.ts'
import { withLock, type Disk } from './disk.ts'
import { Registry } from './registry.ts'
import { SandboxFiles } from './sandbox-files.ts'

/** All that sandkeeper stores. */
export class Store {
  readonly disk: Disk
  readonly registry: Registry
  readonly of = memoize((name: string) => new SandboxFiles(this.disk, name))

  constructor(disk: Disk) {
    this.disk = disk
    this.registry = new Registry(disk)
  }

  /** Whoever changes a sandbox holds this lock, and takes the registry's only within it. */
  withSandbox<T>(name: string, work: () => AsyncResult<T>): AsyncResult<T> {
    return withLock(this.disk, `sandbox-${name}`, work)
  }
}
