// The engine's side effects, as one interface that tests replace with a model.
import type { ProcessRef } from '../../agents/system/processes.ts'
import type { Location } from '../../reconcilers/model/record.ts'
import type { Backups } from '../backups/backups.ts'
import type { Archives } from '../snapshots/archives.ts'
import type { AsyncResult } from '../util/result.ts'
import type { ServerQuery, ServerSighting } from '../host/model-server.ts'
import type { NemoclawEntry } from '../host/nemoclaw.ts'
import type { Runtime } from '../runtimes/runtime.ts'
import type { Store } from '../state/store.ts'
import type { Listener } from '../host/listener.ts'

export interface Dependencies {
  store: Store
  archives: Archives
  backups: Backups
  runtime(place: Location): Runtime
  /** The gateway that the user has selected. We read the selection, and never change it. */
  selectedGateway(): AsyncResult<string>
  host: Machine
  clock: Clock
}

export interface Machine {
  /** `named`: the processes that a record calls tunnels, whatever their arguments. */
  listeners(named?: number[]): AsyncResult<Listener[]>
  canBind(port: number): Promise<boolean>
  /** If `guarded`, a 401 is an answer. */
  answers(address: string, port: number, path: string, guarded?: boolean): Promise<boolean>
  isAlive(tunnel: ProcessRef): boolean
  /** True if the URL, which may be secret, took the JSON. */
  post(url: string, body: object): Promise<boolean>
  /** Ends a tunnel, by PID and start time. */
  end(tunnel: ProcessRef): AsyncResult<void>
  lookAtServer(query: ServerQuery): Promise<ServerSighting>
  nemoclaw(): AsyncResult<NemoclawEntry[]>
}

export interface Clock {
  now(): number
  sleep(ms: number): Promise<void>
}
