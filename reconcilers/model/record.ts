// What the registry keeps of one sandbox.
import { type Static, Type } from 'typebox'
import { closed, oneOf } from '../../agents/shared/schema-parts.ts'
import { BackupFailure, BackupSettings, LastBackup } from './backup.ts'
import { Baseline } from './baseline.ts'
import { Handover } from './handover.ts'
import { unique } from './values.ts'

const { Optional: optional } = Type
const Port = Type.Integer({ minimum: 1, maximum: 65535 })
const Ports = Type.Record(Type.String(), Port)
const Strings = Type.Record(Type.String(), Type.String())
const Names = Type.Array(Type.String())
const Times = Type.Array(Type.Number())
const Revision = Type.String({ pattern: '^[0-9a-f]{32}$' })

const Location = closed({ runtime: oneOf('openshell', 'local'), gateway: Type.String(), workspace: Type.String() })

/** `id` identifies the spec source that owns the sandbox. The rest locates its Sandbox, Host and Agent documents. */
const Source = closed({
  id: Type.String(),
  root: Type.String(),
  file: Type.String(),
  uses: Names,
  /** Set where there were several Hosts. */
  host: optional(Type.String()),
})
const CreatedImage = closed({
  tag: Type.String(),
  id: optional(Type.String()),
  version: optional(Type.String()),
  /** Its name by digest, where the gateway pulled it from the Host's imageRegistry. */
  reference: optional(Type.String()),
})
/** The configuration keys and files that sandkeeper wrote to the home, and removes when they leave the spec. */
const owned = { keys: Type.Array(Names), files: Names }
/** A restore has begun and may be incomplete. `keepLive`: a home existed before, and its secrets must be kept. */
const restoring = optional(closed({ file: Type.String(), keepLive: Type.Boolean() }))
/** The record's fields that describe a home folder, saved for when that folder is restored. */
const Home = closed({ ...owned, restoring })
const Failed = closed({
  message: Type.String(),
  replace: Type.Boolean(),
  /** There was no spec to roll back to. */
  kept: optional(Type.Boolean()),
  /** A digest of the `verify` that it failed. Under another, it is tried again. */
  under: optional(Type.String()),
})
export const Replace = oneOf('manual', 'onError', 'auto')

export const SandboxRecord = closed({
  place: Location,
  source: Source,
  labels: Strings,
  running: Type.Boolean(),
  replace: Replace,
  protect: Type.Boolean(),
  /** Paused by its spec, or by the `pause` command. */
  paused: closed({ spec: Type.Boolean(), operator: Type.Boolean() }),
  /** The revision last accepted from the spec. */
  target: Revision,
  /** The last revision that worked. Its ports stay reserved until another revision works. */
  applied: optional(closed({ revision: Revision, ports: Ports })),
  /** Why the agent failed on `target`, which is then not tried again. */
  failed: optional(Failed),
  /** `target` has yet to pass its `verify`. */
  unverified: optional(Type.Boolean()),
  baseline: optional(Baseline),
  stalled: optional(closed({ code: Type.String(), message: Type.String() })),
  ports: Ports,
  served: Type.Array(Port),
  /** By port, the process that we started to forward it. */
  tunnels: optional(
    Type.Record(Type.String(), closed({ pid: Type.Integer(), startTime: Type.String(), sandboxId: Type.String() })),
  ),
  /** Written before the create. `id` follows once the sandbox has been Ready, and so may hold data. */
  sandbox: optional(
    closed({
      id: optional(Type.String({ minLength: 1 })),
      shape: Strings,
      image: CreatedImage,
      /** The label of this create attempt, which tells its result from an older sandbox of this state folder. */
      attempt: optional(Type.String()),
      /** An earlier create was never confirmed either, so a sandbox that shows up may be from that one. */
      uncertain: optional(Type.Boolean()),
      /** The previous sandbox, in case the gateway only failed to list it. */
      former: optional(
        closed({ id: Type.String(), shape: Strings, image: CreatedImage, home: Home, providers: Names, starts: Times }),
      ),
    }),
  ),
  /** An image that has been pushed for the next sandbox. */
  pushed: optional(closed({ tag: Type.String(), reference: Type.String() })),
  /** Something else created it. `service`: its forwards are `forward service` processes, as NemoClaw starts them, with this `--gateway-endpoint`. */
  adopted: optional(
    closed({
      service: Type.Boolean(),
      endpoint: optional(Type.String()),
      /** We have stopped it for a take-over, and start it again if that does not happen. */
      stopped: optional(Type.Boolean()),
    }),
  ),
  /** Digests in launch records from before an import, each with the digest that it was found to be equal to. */
  inherited: optional(Strings),
  /** Our providers, each with the keyed digest of its value: empty while a write is unconfirmed. */
  credentials: Strings,
  /** By provider, a digest of its profile. */
  profiles: optional(Strings),
  /** Our providers at the places that the sandbox is moving to, or has left. */
  elsewhere: optional(Type.Array(closed({ place: Location, credentials: Strings, profiles: optional(Strings) }))),
  /** The sandbox that this one was taken over from. */
  original: optional(closed({ name: Type.String(), id: Type.String(), place: Location })),
  /** A rename to this name has begun, so its folder may hold copies of this sandbox's files. */
  nextName: optional(Type.String()),
  /** The sandbox has been renamed from this name, which may still have its snapshots. */
  lastName: optional(Type.String()),
  /** Credential changes that may not have reached the sandbox yet, and its placeholders before them. */
  settling: optional(closed({ stale: Type.String(), since: Type.Number() })),
  owned: closed({ ...owned, providers: Names }),
  /** A verified copy of sandbox `from`'s workspace waits in the state folder. `into` is the sandbox that now has it. */
  carry: optional(
    closed({
      from: Type.String(),
      image: CreatedImage,
      home: Home,
      /** It was taken for `running: false`, and is needed only if the sandbox or its container disappears. */
      atStop: optional(Type.Boolean()),
      into: optional(closed({ id: Type.String(), at: Type.Number(), served: Type.Boolean() })),
    }),
  ),
  /** Deletion may have begun, so the sandbox's remaining data is not used. `final`: a destroy, not a replacement. */
  deleting: optional(closed({ id: Type.String(), final: Type.Boolean() })),
  /** The state folder may hold a workspace copy that is safe to delete, since the sandbox has the data. */
  spareCopy: optional(Type.Boolean()),
  /** Absent for a sandbox of the first release. `origin`: the snapshot that it came back from. */
  lineage: optional(
    closed({
      id: Type.String(),
      origin: optional(Type.String()),
      provisional: optional(Type.Boolean()),
      generation: optional(Type.Integer()),
      previousHost: optional(Type.String()),
    }),
  ),
  /** Why the last scheduled snapshot failed, until one succeeds. */
  snapshotFailure: optional(Type.String()),
  handover: optional(Handover),
  backup: optional(BackupSettings),
  lastBackup: optional(LastBackup),
  backupFailure: optional(BackupFailure),
  restoring,
  revivals: Times,
  starts: Times,
  /** By process, the sandbox's `operationId` at its last launch. */
  launchedIn: optional(Strings),
  /** Recent automatic restarts, which the budget counts. */
  heals: Type.Array(closed({ at: Type.Number(), cause: Type.String() })),
  /** When and why the agent last ended by itself. */
  lastExit: optional(closed({ at: Type.Number(), cause: Type.String() })),
  failedStarts: Type.Integer({ minimum: 0 }),
  restarts: Type.Integer({ minimum: 0 }),
})

export type Location = Static<typeof Location>
export type Failed = Static<typeof Failed>
export type Source = Static<typeof Source>
export type SandboxRecord = Static<typeof SandboxRecord>
export type Records = ReadonlyMap<string, SandboxRecord>

/** The record of an unregistered sandbox. The registry refuses to store it until a spec is accepted. */
export const blankRecord = (place: Location): SandboxRecord => ({
  place,
  source: { id: '', root: '', file: '', uses: [] },
  labels: {},
  running: true,
  replace: 'manual',
  protect: false,
  revivals: [],
  paused: { spec: false, operator: false },
  target: '',
  ports: {},
  served: [],
  credentials: {},
  owned: { keys: [], files: [], providers: [] },
  starts: [],
  heals: [],
  failedStarts: 0,
  restarts: 0,
})

export const isRegistered = (record: SandboxRecord): boolean => record.target !== ''

/** The ports reserved for a sandbox: the current ones, and those of the last working revision. */
export const heldPorts = (record: SandboxRecord): number[] =>
  unique([...Object.values(record.ports), ...Object.values(record.applied?.ports ?? {})])

/** Each port that the registry holds, with its sandbox. */
export const portHolders = (records: Records): [port: number, sandbox: string][] =>
  [...records].flatMap(([name, record]) => heldPorts(record).map((port): [number, string] => [port, name]))

/** The label for a create attempt. Attempts reuse one label until a create is confirmed. */
export const attemptOf = ({ sandbox }: SandboxRecord, now: number): string => sandbox?.attempt ?? `${now}`

export const homeOf = ({ owned: { keys, files }, restoring }: SandboxRecord): Static<typeof Home> => ({
  keys,
  files,
  restoring,
})

export const withHome = (record: SandboxRecord, { restoring, ...owned }: Static<typeof Home>): SandboxRecord => ({
  ...record,
  owned: { ...record.owned, ...owned },
  restoring,
})

/** Resets the restart budget, and clears any stall or failed spec. */
export const withFreshBudget = (record: SandboxRecord): SandboxRecord => ({
  ...record,
  failed: undefined,
  stalled: undefined,
  revivals: [],
  heals: [],
  failedStarts: 0,
})

/** Do not reword: the text is stored in `shape`, and a difference would call for replacing every sandbox. */
export const describeLocation = ({ runtime, gateway, workspace }: Location): string =>
  runtime === 'local' ? 'the local runtime' : `gateway ${gateway}, workspace ${workspace}`

export const distinctLocations = (locations: Location[]): Location[] => [
  ...new Map(locations.map((place) => [describeLocation(place), place])).values(),
]
