// What the controller asks of the helper inside a sandbox, and the shape that each reply must have.
// The helper imports only types from here, so that its bundle stays small.
import type { ExpectedModel } from './models.ts'
import { type Static, type TLiteral, Type } from 'typebox'
import type { DatabaseLogins } from './manifest.ts'
import { oneOf } from './schema-parts.ts'

export interface MarkerRequest {
  path: string
  range: [first: number, last: number]
}

export interface ProbeRequest {
  name: string
  health: string
  timeoutMs?: number
  startup?: string
  readiness?: string
  restartsInPlace?: boolean
  drainFile?: DrainFile
  channelStatus?: ChannelStatusRequest
}

/** A file that requests a drain. `content` tells our request from one that the agent or its user made. */
export interface DrainFile {
  path: string
  content: string
}

export interface DrainRequest extends DrainFile {
  statusPath: string
  acknowledged: Record<string, unknown>
  idle: Record<string, unknown>
  /** With 0, the process is not drained, and only an earlier request is removed. */
  timeoutMs: number
}

export interface ChannelStatusRequest {
  path: string
  stateKey: string
  timeKey: string
  connected: string
  channels: string[]
}

export interface PidFile {
  path: string
  arguments: string
}

export interface Environment {
  home: string
  name: string
  serverKey?: string
  /** From the manifest; `{{...}}` is filled in. */
  templates: Record<string, string>
  /** From the spec; passed on unchanged. */
  literal: Record<string, string>
  unset: string[]
  /** Credential variables whose placeholder must look like a token, with that token's prefix. */
  aliases: Record<string, string>
  /** A variable that gets the value of exec's HTTPS_PROXY. */
  proxyVariable?: string
}

export interface CredentialQuery {
  variables: string[]
  salt: string
}

/** The required ownership of files in the agent's home. Paths and patterns are relative to it. */
export interface Layout {
  home: string
  runtimeFiles: string[]
  writablePaths: string[]
  /** The paths that `readOnlyConfig` protects. */
  configuration: string[]
  /** The paths that an inspection skips while the agent runs. */
  caches?: string[]
  history?: string
}

export interface Owner {
  uid: number
  gid: number
}

export type Check = { name: string } & (
  | { kind: 'inference'; baseUrl: string; keyVariable?: string; expects?: ExpectedModel }
  | { kind: 'slack' }
  | { kind: 'telegram'; apiUrl: string }
  | { kind: 'discord'; needsMessageContent: boolean }
  | { kind: 'command'; command: string[]; timeoutMs: number }
)

/** How an agent's databases are treated. */
export interface DatabaseRules {
  home: string
  program?: 'python3' | 'node'
  /** The rows that are taken out of a copy. */
  logins?: DatabaseLogins[]
  /** Saves a database as it is where its logins cannot be taken out. Otherwise it is left out. */
  lastCopy?: boolean
}

export interface CaptureRequest {
  /** None lies within another. */
  folders: string[]
  exclude: Scope
  databases: DatabaseRules
  /** Leaves out a sparse file whose holes are larger than this. */
  maxHoleBytes: number
}

/** All paths are absolute. */
export interface RestoreRequest {
  archive: string
  parts: Parts
  databases: DatabaseRules
  /** Makes whatever the archive has at the top of a part exactly the archive's, and fails for any file that it cannot. */
  exact?: boolean
  /** First finishes an earlier restore that was cut short. */
  resumed?: boolean
  /** Paths that are not restored. */
  skip: string[]
  /** Paths that are restored only if they do not exist. */
  keep: string[]
  /** Paths that no snapshot holds. They are renamed, not overwritten. */
  unsaved: string[]
  /** Distinguishes the files that this restore renames from an earlier restore's. */
  mark: string
  /** Paths to delete, each folder before its content. A folder is deleted only once it is empty. */
  remove: Pick<EntryHeader, 'path' | 'type'>[]
}

export interface CopyDestination {
  /** Absolute. With a final "/", it must be a folder. */
  path: string
  /** The source's name, for a destination that is a folder. If it is empty, the source's content goes there. */
  name: string
}

export interface Requests {
  inspect: {
    home: string
    marker: MarkerRequest
    processes: (ProbeRequest & { program: string })[]
    heal: { failures: number; intervalMs: number; startupMs: number }
    configFile?: string
    files: string[]
    envFile?: { file: string; variables: string[] }
    pidFile?: PidFile
    credentials: CredentialQuery
    layout: Layout
  }
  /** Inspects an adopted agent. A process without a port is probed on the announced one. */
  supervised: {
    marker: MarkerRequest
    processes: { health: string; port?: number }[]
    heal: { failures: number; intervalMs: number }
  }
  /** What an import needs to know: which of the homes exist, and what an earlier sandkeeper launched. */
  discover: { homes: string[] }
  environ: { pid: number; startTime: string }
  'marker.publish': { path: string; port: number }
  'root.check': Record<string, never>
  launch: {
    name: string
    command: string[]
    environment: Environment
    marker: MarkerRequest & { port: number }
    port: number
    digest: string
    credentials: CredentialQuery
    /** A digest of the attached providers' versions, for the launch record. */
    providers: string
    pidFile?: PidFile
    history?: string
    drainFile?: DrainFile
  }
  await: ProbeRequest & { startupMs: number }
  /** Without a name, every process that we launched. */
  stop: { name?: string; drain?: DrainRequest; graceMs?: number }
  'stray.stop': { pid: number; startTime: string; pidFile: PidFile }
  credentials: CredentialQuery
  'file.read': { home: string; file: string }
  /** Given `expected`, writes only while the file still holds that; null stands for no file. */
  'file.swap': { home: string; file: string; expected?: string | null; content: string }
  'files.sync': {
    home: string
    write: { path: string; base64: string; executable: boolean; takeOver: boolean }[]
    release: string[]
  }
  'env.disarm': { home: string; file: string; variables: string[] }
  log: { name: string; lines: number; from?: number }
  'layout.repair': Layout & { owner: Owner }
  'config.shield': Layout & { owner: Owner; on: boolean }
  /** `withOutput`: the result of a command that fails has the end of what it wrote. */
  checks: {
    checks: Check[]
    environment: Environment
    port: number
    withOutput?: boolean
    /** By check name: the programs that the policy admits to its endpoint. The agent's program must be among them. */
    admittedBinaries?: Record<string, string[]>
  }
  /** Posts to the `api` process. Before and after that, it deletes `forget`: a path of that API, and files in the home. */
  chat: {
    home: string
    path: string
    headers: Record<string, string>
    body: string
    timeoutMs: number
    forget: { path?: string; files: string[] }
  }
  /** Streams its entries ahead of the reply; see capture.ts. */
  capture: CaptureRequest
  restore: RestoreRequest
  /** Streams a file or a folder, as `capture` does. */
  'copy.out': { path: string }
  /** Where a copy would go. It changes nothing. */
  'copy.locate': { destination: CopyDestination; isFolder: boolean }
  /** Unpacks the uploaded pieces of a tar stream of `bytes`, and deletes them. Without a destination, only deletes them. */
  'copy.in': { pieces: string[]; bytes: number; destination?: CopyDestination }
  /** The free space of the file system that holds each folder, or would hold it. */
  room: { folders: string[] }
  /** A request too large for stdin, uploaded beforehand. */
  uploaded: { path: string; sha256: string }
}

const tag = <T extends string>(is: T): { is: TLiteral<T> } => ({ is: Type.Literal(is) })
const Nothing = Type.Object({})
const Port = Type.Integer({ minimum: 1024, maximum: 65535 })
const Variables = Type.Record(Type.String(), Type.String())
const Refused = Type.Object({ ...tag('refused'), why: Type.String() })
const Missing = Type.Object(tag('missing'))
const Content = Type.Union([Type.Object({ ...tag('file'), text: Type.String() }), Missing, Refused])
const Credentials = Type.Object({ variables: Type.Array(Type.String()), digest: Type.String() })
const Identity = { pid: Type.Integer({ minimum: 1 }), startTime: Type.String(), uid: Type.Integer() }

const Marker = Type.Union([
  Type.Object({
    ...tag('valid'),
    port: Type.Integer(),
    owner: oneOf('root', 'user'),
  }),
  Type.Object({ ...tag('invalid'), why: Type.String() }),
  Missing,
  Refused,
])

const Health = oneOf('ok', 'starting', 'failing')
const RunningProcess = Type.Object({
  ...Identity,
  port: Type.Integer(),
  digest: Type.String(),
  credentials: Type.String(),
  placeholders: Type.Array(Type.String()),
  providers: Type.String(),
  health: Health,
  /** The readiness that a healthy process reports for its dependencies, such as its channels. */
  readiness: Type.Optional(
    Type.Object({
      ready: Type.Boolean(),
      failing: Type.Array(Type.String({ pattern: '^[\\w:.-]{1,40}$' }), { maxItems: 10 }),
    }),
  ),
})

/** A shell's exit status: 128 and its number for a signal. */
const Exit = Type.Object({ status: Type.Integer(), outOfMemory: Type.Boolean() })

const InspectReply = Type.Object({
  uid: Type.Integer(),
  gid: Type.Integer(),
  /** Whether the helper ran as root where it must not. */
  privileged: Type.Boolean(),
  marker: Marker,
  /** By port name: each launch record that matches a live process. */
  processes: Type.Record(Type.String(), RunningProcess),
  /** By port name: how each of the others ended, where that is known. */
  exits: Type.Record(Type.String(), Exit),
  /** Folders that a launch needs and the sandbox user cannot write. `marker`: root can do without that. */
  unusable: Type.Array(
    Type.Object({ path: Type.String(), is: oneOf('missing', 'closed'), marker: Type.Optional(Type.Boolean()) }),
  ),
  /** A copy of the agent that no launch record covers. */
  stray: Type.Optional(Type.Object(Identity)),
  missingPrograms: Type.Array(Type.String()),
  config: Content,
  files: Type.Record(
    Type.String(),
    Type.Union([Type.Object({ ...tag('file'), sha256: Type.String(), executable: Type.Boolean() }), Missing, Refused]),
  ),
  /** Our variables that the agent's dotenv file sets. */
  overridden: Type.Array(Type.String()),
  credentials: Credentials,
  /** The variables in which a process started now would get a placeholder. */
  placeholders: Type.Array(Type.String()),
  /** By variable, a digest of each placeholder that stays the same when its credential gets a new value. */
  stablePlaceholders: Type.Record(Type.String(), Type.String()),
  /** `foreign` is set when the repair needs root. Beside a healthy agent, only such files are looked for. */
  misowned: Type.Optional(Type.Object({ count: Type.Integer(), example: Type.String(), foreign: Type.Boolean() })),
  /** Why the history file cannot be made a plain file of the agent's. */
  historyRefused: Type.Optional(Type.String()),
  shield: Type.Optional(oneOf('on', 'partial')),
})

/** Fixed words only, since an answer's own text can hold a token or a ticket. */
const CheckResult = Type.Object({
  name: Type.String(),
  outcome: oneOf('ok', 'functional', 'transport'),
  reason: Type.String({ pattern: '^[A-Za-z]{1,40}$' }),
  detail: Type.String({ pattern: '^[\\w .:]{0,120}$' }),
  /** The exception, given only on request. It must be redacted. */
  output: Type.Optional(Type.String({ maxLength: 1 << 16 })),
})

export const Replies = {
  inspect: InspectReply,
  supervised: Type.Object({ port: Type.Optional(Port), answering: Type.Array(Port) }),
  discover: Type.Object({
    homes: Type.Array(Type.String()),
    launches: Type.Record(Type.String(), Type.Object({ ...Identity, port: Port })),
    /** The environment of every exec. */
    variables: Variables,
  }),
  environ: Variables,
  'marker.publish': Nothing,
  'root.check': Type.Object({ capable: Type.Boolean() }),
  launch: Nothing,
  await: Type.Object({
    outcome: oneOf('ok', 'exited', 'silent'),
    exit: Type.Optional(Exit),
    /** The end of what this launch wrote, as it is. */
    log: Type.Optional(Type.String({ maxLength: 1 << 16 })),
  }),
  stop: Type.Object({ drainTimedOut: Type.Optional(Type.Boolean()) }),
  'stray.stop': Nothing,
  credentials: Credentials,
  'file.read': Content,
  'file.swap': Type.Object({ swapped: Type.Boolean() }),
  'files.sync': Nothing,
  'env.disarm': Nothing,
  log: Type.Object({ text: Type.String(), next: Type.Integer() }),
  'layout.repair': Nothing,
  'config.shield': Nothing,
  checks: Type.Array(CheckResult),
  chat: Type.Object({
    outcome: oneOf('answered', 'silent', 'gone'),
    status: Type.Integer(),
    body: Type.String({ maxLength: 1 << 18 }),
    forgotten: Type.Boolean(),
  }),
  capture: Type.Object({ entries: Type.Integer() }),
  restore: Type.Object({ notes: Type.Array(Type.String()) }),
  'copy.out': Type.Object({ entries: Type.Integer() }),
  'copy.locate': Type.Object({ path: Type.String({ maxLength: 8192 }) }),
  'copy.in': Nothing,
  room: Type.Array(Type.Object({ device: Type.Number(), freeBytes: Type.Number() })),
  uploaded: Type.Unknown(),
} satisfies Record<keyof Requests, unknown>

export type GuestCall = keyof Requests
export type Reply<K extends GuestCall> = Static<(typeof Replies)[K]>
export type InspectReply = Static<typeof InspectReply>
export type RunningProcess = Static<typeof RunningProcess>
export type Exit = Static<typeof Exit>
export type CheckResult = Static<typeof CheckResult>

/** Heads each entry of a capture. A file's `size` bytes follow it. */
export const EntryHeader = Type.Object({
  path: Type.String(),
  type: oneOf('file', 'directory', 'symlink'),
  mode: Type.Integer({ minimum: 0, maximum: 0o7777 }),
  mtimeMs: Type.Number(),
  size: Type.Integer({ minimum: 0 }),
  target: Type.Optional(Type.String()),
})
export type EntryHeader = Static<typeof EntryHeader>

/** A capture's note about a path. It is streamed between the entries. */
export const Remark = Type.Object({
  path: Type.String(),
  is: Type.Union([
    // An ordinary file or folder that was not saved; a socket or the like; a file that was written while it was read.
    oneOf('missed', 'special', 'changed'),
    // A database. The second and third are saved as they are, and the last not at all.
    oneOf('sound', 'unchecked', 'damaged', 'withheld'),
  ]),
  why: Type.String({ maxLength: 1000 }),
})
export type Remark = Static<typeof Remark>

export interface ProbeCall {
  url: string
  /** Its value takes the place of {credential} in the URL, the headers and the body. */
  variable?: string
  headers?: Record<string, string>
  /** USER:PASSWORD, for basic authentication. */
  login?: string
  form?: string
}

export interface ProbeOrder {
  host: string
  calls: ProbeCall[]
  /** Where the report goes. */
  file: string
}

/** The guest folder of each. Where one lies within another, the inner one has the files. */
export type Parts = { data: string } & Record<string, string>

/** A set of paths, each with all that is below it. It never has the home itself, or a folder above that. */
export interface Scope {
  home: string
  /** Patterns relative to the home. */
  inHome: string[]
  /** Patterns relative to the workspace, for what is not in the home. */
  beside: string[]
  /** Patterns relative to the workspace, for the home too. One that matches the whole home counts only beside it. */
  anywhere?: string[]
}
