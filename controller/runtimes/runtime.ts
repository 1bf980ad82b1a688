import type { Readable } from 'node:stream'
import type { GuestCall, Reply, Requests } from '../../agents/shared/protocol.ts'
import type { Credential, Desired, Image } from '../../reconcilers/model/desired.ts'
import type { Policy } from '../../reconcilers/model/policy.ts'
import type { ProviderState } from '../../reconcilers/model/provider.ts'
import type { Capabilities, Container } from '../../reconcilers/model/observed.ts'
import type { AsyncResult } from '../util/result.ts'
import type { GuestStream } from './guest.ts'

/** The driver for one location where sandboxes run. It makes no decisions; those are in reconcilers/. */
export interface Runtime {
  /** Also refuses a version that we do not support. */
  capabilities(): AsyncResult<Capabilities>
  /** Every sandbox, ours or not. With `only`, the others may be left out. */
  list(only?: string): AsyncResult<SandboxSummary[]>
  /** When the gateway's records began, in milliseconds since 1970, if it tells. */
  createdAt(): AsyncResult<number | undefined>
  create(request: CreateRequest): AsyncResult<void>
  /** Fails as `create` would, as far as the gateway can tell beforehand. It creates nothing, and the name may be in use. */
  checkCreate(request: CreateRequest): AsyncResult<void>
  start(name: string): AsyncResult<void>
  /** Ends the sandbox's processes and forwards, and keeps its files. */
  stop(name: string): AsyncResult<void>
  /** May return before the sandbox is gone. */
  delete(name: string): AsyncResult<void>

  /** Runs the helper in a Ready sandbox, as its user. */
  guest<K extends GuestCall>(
    name: string,
    operation: K,
    request: Requests[K],
    timeoutMs?: number,
  ): AsyncResult<Reply<K>>
  /** The same, for an operation whose output is too large to hold. */
  guestStream<K extends GuestCall>(name: string, operation: K, request: Requests[K]): AsyncResult<GuestStream>
  /** Copies a file of any size into a Ready sandbox, and gives its guest path. */
  upload(name: string, file: string): AsyncResult<string>
  /** Connects a command to our own stdout and stderr, and gives its exit status. */
  exec(name: string, command: string[], stdin: 'inherit' | 'ignore' | Readable): AsyncResult<number>
  /** Where a guest path lies on the host, if it does. */
  hostPath(name: string, guestPath: string): string | undefined

  /** What the runtime claims about forwards. It can be wrong both ways, and a runtime without a list gives none. */
  forwardList(): AsyncResult<ForwardRow[]>
  startForward(sandbox: { name: string; id: string }, forward: { port: number; bind: string }): AsyncResult<void>
  /** NemoClaw's form of a forward, which no list shows. It returns before the port listens. */
  startServiceForward(name: string, forward: { port: number; bind: string; endpoint?: string }): AsyncResult<void>
  stopForward(name: string, port: number): AsyncResult<void>

  /** Fails with `policy.global` while a gateway-wide policy takes the place of the sandbox's. */
  policy(name: string): AsyncResult<Policy>
  /** The same policy, with the reason if the sandbox has not loaded it. */
  policyStatus(name: string): AsyncResult<{ policy: Policy; loadError?: string }>
  setPolicy(name: string, policy: Policy): AsyncResult<void>
  /** Fails with `openshell.rejected` for a policy that no sandbox could have. It changes nothing. */
  checkPolicy(request: Pick<CreateRequest, 'policy' | 'resources'>): AsyncResult<void>
  /** Requests that the policy refused, oldest first. */
  denials(name: string): AsyncResult<Denial[]>

  /** How long a change of credentials can take to reach a new process. */
  credentialDelayMs: number
  /** By name. */
  providers(): AsyncResult<Record<string, ProviderState>>
  putCredential(credential: Credential, value: string): AsyncResult<void>
  /** Brings the profile of a stored credential up to date. Its value and its version stay. `stable` also makes its placeholder stable. */
  describeCredential(credential: Credential, stable?: true): AsyncResult<void>
  removeCredential(provider: string): AsyncResult<void>
  /** The real values that this sandbox's processes get, where the runtime has no placeholders. */
  exposedCredentials(name: string): AsyncResult<string[]>
  attached(name: string): AsyncResult<string[]>
  attach(name: string, provider: string): AsyncResult<void>
  detach(name: string, provider: string): AsyncResult<void>

  /** Undefined exactly where `capabilities().engine` is false. */
  engine(): AsyncResult<ContainerEngine | undefined>
  /** That engine, or else any other on this host, whose images the gateway cannot see. */
  builder(): AsyncResult<ImageBuilder | undefined>
}

export interface ImageBuilder {
  /** Its command, for advice. */
  program: string
  imageId(tag: string): AsyncResult<string | undefined>
  /** Whether an image on this host has a CMD or an ENTRYPOINT. */
  hasCommand(image: string): AsyncResult<boolean>
  /** For an image with packages, it first builds or pulls a base that is missing. */
  build(image: Image): AsyncResult<void>
  pull(tag: string): AsyncResult<void>
  /** Gives the reference, by digest, of what it has pushed. */
  push: (tag: string, repository: string) => AsyncResult<string>
  /** Succeeds if the repository's registry answers and takes the engine's login. It sends no image. */
  reach(repository: string): AsyncResult<void>
}

export interface ContainerEngine extends ImageBuilder {
  /** The containers that hold sandboxes' workloads. */
  containers(): AsyncResult<Container[]>
  /** The name of the image that a container was made from. */
  imageOf(container: string): AsyncResult<string>
  /** In milliseconds since 1970. */
  createdAt(container: string): AsyncResult<number>
  /** These two are only for a container whose gateway has been set up anew, and so no longer knows it. */
  stop(container: string): AsyncResult<void>
  remove(container: string): AsyncResult<void>
  /** Fixed words for the known faults that the end of a container's log shows. The log itself goes no further. */
  signals(container: string): AsyncResult<string[]>
  /** Where a container, running or not, has paths of the host mounted. */
  mountsOf(container: string): AsyncResult<string[]>
  /** A path of a container, running or not, as a tar stream. */
  copyOut(container: string, path: string): AsyncIterable<Buffer>
  /** Runs the helper as root. It is outside the sandbox's network there, and never launches or probes. */
  asRoot<K extends GuestCall>(container: string, operation: K, request: Requests[K]): AsyncResult<Reply<K>>
  /** Runs the helper as the container's own user, outside OpenShell's confinement. On 0.1 that is the agent's user. */
  asSandboxUser: ContainerEngine['asRoot']
}

export interface SandboxSummary {
  name: string
  id: string
  phase: string
  /** The gateway's reason and message, for a sandbox that is not Ready. */
  cause?: string
  /** The reason of the Ready condition, for a sandbox that is not Ready. */
  reason?: string
  /** Changes whenever the gateway creates or starts the sandbox's workload, also at its own restart. */
  operationId?: string
  /** When the gateway gives up the create or start in progress, in milliseconds since 1970. */
  provisioningDeadline?: number
  /** The id of the parent, for a child sandbox. */
  parentId?: string
  labels: Record<string, string>
}

export interface CreateRequest extends Pick<
  Desired,
  'name' | 'agent' | 'policy' | 'resources' | 'driverConfig' | 'mounts'
> {
  image: string
  providers: string[]
  labels: Record<string, string>
}

export interface ForwardRow {
  sandbox: string
  /** Absent where one list serves all workspaces. */
  workspace?: string
  bind: string
  port: number
  pid: number
  alive: boolean
}

export interface Denial {
  host: string
  /** Absent for a name lookup that no connection followed. */
  port?: number
  /** Set where the host is allowed: a WebSocket upgrade at a REST endpoint, or a stale placeholder in a request body. */
  cause?: 'websocket' | 'stale-placeholder'
  binary?: string
  /** Method and path, where the connection was allowed and the request was not. */
  request?: string
}
