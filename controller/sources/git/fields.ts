// Every field of every document, and whether a pulled repository may use it. A field that is not listed is denied.
import type { Kind } from '../../../reconcilers/spec/schema.ts'
import { getOwn, isObject } from '../../../reconcilers/model/values.ts'

/** Whatever its value holds, it stays within a sandbox. */
export const OPEN = 'open'
/** A scalar, or a list of them. Paths and references to secrets have their own rules too, wherever they stand. */
const OK = {}

/** Gives the `--allow` words that a value needs. They cover all that is below it. */
type Guard = (value: unknown, parent: Record<string, unknown>) => string[]

/** A mapping lists its keys, with `*` for names that the user chooses. A list has the rule of its items. */
export type Rule = typeof OPEN | Guard | { [key: string]: Rule }

export const FIELD_WORDS = [
  'local',
  'driverConfig',
  'image.build',
  'snapshotDir',
  'providers',
  'adopt',
  'packages',
  'mounts',
  'backup',
  'imageRegistry',
  'plaintext',
] as const

const needs =
  (word: (typeof FIELD_WORDS)[number], asks: (...given: Parameters<Guard>) => unknown = Boolean): Guard =>
  (value, parent) =>
    asks(value, parent) ? [word] : []

const isFilled = (value: unknown): boolean =>
  typeof value === 'object' && value !== null ? Object.values(value).some(isFilled) : true

const harmless = (names: string): Record<string, Rule> => Object.fromEntries(names.split(' ').map((name) => [name, OK]))
const byName = (rule: Rule): Rule => ({ '*': rule })

const secret = harmless('fromEnv fromFile fromSops fromCommand key')
const place = harmless('gateway workspace')
const model = { ...harmless('provider baseUrl model contextLength'), apiKey: secret }
const channel = { ...harmless('allowedUsers allowAll'), botToken: secret }
const built = {
  build: needs('image.build'),
  // Arguments choose the base image, whose programs the build runs.
  args: needs('image.build', (_, { build }) => !build),
}

const SANDBOX: Rule = {
  ...harmless('agent readOnlyConfig replace protect running paused host'),
  // The planner lets it take only a sandbox of the same source.
  renamedFrom: OK,
  image: { ...built, version: OK },
  inference: { ...model, fallback: model },
  webSearch: { provider: OK, apiKey: secret },
  ports: byName(harmless('port bind')),
  serverKey: secret,
  env: byName(secret),
  credentials: byName({ ...secret, hosts: OK, placement: harmless('header query path') }),
  network: {
    presets: OK,
    allow: {
      ...harmless('host binaries access allowEncodedSlash websocket'),
      allowPlaintextCredentials: needs('plaintext'),
    },
  },
  // OpenShell's own format, which a file can hold just as well. plaintext.ts checks both forms.
  policy: OPEN,
  files: byName({ from: OK }),
  agentConfig: OPEN,
  mcpServers: byName({
    ...harmless('url command args'),
    headers: byName({ ...secret, prefix: OK }),
    env: byName(secret),
  }),
  channels: { slack: { ...channel, appToken: secret }, telegram: { ...channel, apiUrl: OK }, discord: channel },
  checks: byName(harmless('command every timeout onFailure')),
  verify: harmless('chat checks timeout'),
  heal: harmless('failures interval startup'),
  resources: harmless('cpu memory gpu'),
  snapshots: harmless('every keep includePromptHistory exclude'),
  cloneFrom: harmless('sandbox snapshot'),
  openshell: { ...place, driverConfig: needs('driverConfig') },
  providers: needs('providers', isFilled),
  adopt: needs('adopt'),
  packages: needs('packages', isFilled),
  mounts: needs('mounts', isFilled),
}

const HOST: Rule = {
  runtime: needs('local', (runtime) => runtime === 'local'),
  openshell: place,
  snapshotDir: needs('snapshotDir'),
  rollout: { ...harmless('batch soak'), first: byName(OK) },
  imageRegistry: needs('imageRegistry'),
  alerts: { webhook: secret, notReadyAfter: OK },
  portRanges: byName(byName(OK)),
  // The name of an rclone remote can hold a command.
  backup: (backup) => [
    'backup',
    ...(isObject(backup) && /^rclone:/.test(String(backup.repository)) ? ['commands'] : []),
  ],
  // They are judged in each Sandbox that gets them.
  defaults: OPEN,
  overrides: OPEN,
}

const AGENT: Rule = {
  ...harmless('home marker binaries readablePaths envFile runtimeFiles writablePaths'),
  image: built,
  processes: byName({
    ...harmless(
      'command range health healthTimeout startup readiness restartStatuses fatalStatuses restartsInPlace stopTimeout',
    ),
    drain: { ...harmless('file content timeout statusFile'), acknowledged: OPEN, idle: OPEN },
    channelStatus: harmless('file stateKey timeKey connected'),
    env: byName(OK),
  }),
  env: byName(OK),
  privateNamesEnv: byName(OK),
  config: { ...harmless('file format'), defaults: OPEN, privateNamesDefaults: OPEN },
  pidFile: harmless('file arguments'),
  state: {
    ...harmless('credentials secretKeys regenerable history sqlite channelFiles channelKeys'),
    databaseLogins: { ...harmless('files tables'), rows: harmless('table column values') },
  },
  startLimit: harmless('starts within'),
  chat: { ...harmless('path model'), probe: { ...harmless('delete files retryStatus'), headers: byName(OK) } },
}

/** For the `spec` of each kind. */
export const FIELDS: Record<Kind, Rule> = { Sandbox: SANDBOX, Host: HOST, Agent: AGENT }

/** The fields of the data that need a word. One that is not listed needs `all`. */
export function guardedFields(
  data: unknown,
  rule: Rule | undefined,
  path: string[] = [],
  parent: Record<string, unknown> = {},
): { path: string[]; word: string }[] {
  if (rule === OPEN || data === undefined) return []
  if (rule === undefined) return [{ path, word: 'all' }]
  if (typeof rule === 'function') return rule(data, parent).map((word) => ({ path, word }))
  if (Array.isArray(data)) return data.flatMap((item, index) => guardedFields(item, rule, [...path, String(index)]))
  if (!isObject(data)) return []
  return Object.entries(data).flatMap(([key, value]) =>
    guardedFields(value, getOwn(rule, key) ?? getOwn(rule, '*'), [...path, key], data),
  )
}
