import { type Static, type TArray, type TInteger, type TString, type TUnsafe, Type } from 'typebox'
import {
  annotated,
  closed,
  partial,
  duration,
  imageFields,
  mapOf,
  oneOf,
  portRange,
  relativePath,
  text,
  variableName,
} from './schema-parts.ts'

const guestPath = (description: string): TString =>
  text('^(/(?!\\.\\.?(/|$))[^/\\0]+)+$', 'an absolute path without "." or "..", such as /sandbox/.agent', description)

const templates = mapOf(variableName, Type.String(), {
  description: 'Variables. Values may use {{home}}, {{name}}, {{port}} and {{serverKey}}.',
})

/** Relative to the home. A star stays within a name, and two span folders. */
const patterns = (description: string): TArray<TString> => Type.Array(relativePath, { description })

const urlPath = (description: string): TString => text('^/[!-~]*$', 'a path such as /health', description)

const exitStatuses = (description: string): TArray<TInteger> =>
  Type.Array(Type.Integer({ minimum: 0, maximum: 255 }), { description })

const dottedValues = (description: string): TUnsafe<Record<string, unknown>> =>
  mapOf(Type.String({ minLength: 1 }), Type.Unknown(), { description })

const Drain = closed(
  {
    file: annotated(relativePath, { description: 'The file in the home that requests a drain while it exists.' }),
    content: Type.String({
      minLength: 1,
      description: 'The content of that file. Only sandkeeper may write this text.',
    }),
    statusFile: annotated(relativePath, { description: 'The JSON file in the home in which it reports its state.' }),
    acknowledged: dottedValues('The values in statusFile, by dotted key, once it accepts no new work.'),
    idle: dottedValues('The values in statusFile, by dotted key, once its work has ended.'),
    timeout: annotated(duration, { description: 'The longest wait for idle.' }),
  },
  { description: 'How it finishes its work before it gets SIGTERM.' },
)

const ChannelStatus = closed(
  {
    file: annotated(relativePath, { description: 'A JSON file in the home.' }),
    stateKey: Type.String({ description: "The dotted key of a channel's state. {{channel}} is the channel's name." }),
    timeKey: Type.String({ description: 'The dotted key of the ISO 8601 time at which that state was written.' }),
    connected: Type.String({ description: 'The state of a channel that works.' }),
  },
  { description: "Where it reports each of the spec's channels. One that is down shows in status." },
)

const Process = closed({
  command: Type.Array(Type.String(), {
    minItems: 1,
    description: 'Program and arguments, which may use {{home}}, {{name}} and {{port}}. It stays in the foreground.',
  }),
  range: portRange,
  health: urlPath('Answers GET with a 2xx status while the process is well.'),
  healthTimeout: Type.Optional(annotated(duration, { description: 'The timeout of one probe; 3s by default.' })),
  startup: Type.Optional(urlPath('Answers 503 until the process has started, where health answers before that.')),
  readiness: Type.Optional(
    urlPath('Answers 503 while something that it needs is down. That shows in status, and restarts nothing.'),
  ),
  restartStatuses: Type.Optional(
    exitStatuses('Exit statuses with which it asks to be launched again. They do not count as crashes.'),
  ),
  fatalStatuses: Type.Optional(
    exitStatuses('Exit statuses that mean an invalid configuration. The sandbox stalls, and is not restarted.'),
  ),
  channelStatus: Type.Optional(ChannelStatus),
  drain: Type.Optional(Drain),
  stopTimeout: Type.Optional(
    annotated(duration, { description: 'The time from SIGTERM to SIGKILL for a healthy process; 15s by default.' }),
  ),
  restartsInPlace: Type.Optional(
    Type.Boolean({ description: 'It restarts without exiting, so a closed port gets a new start-up allowance.' }),
  ),
  env: Type.Optional(templates),
})

const names = (description: string): TArray<TString> => Type.Array(Type.String({ minLength: 1 }), { description })

const DatabaseLogins = closed({
  files: patterns('The SQLite databases.'),
  tables: Type.Optional(names('Tables that hold only logins. A star stands for any text.')),
  rows: Type.Optional(
    Type.Array(closed({ table: Type.String(), column: Type.String(), values: names('A star stands for any text.') }), {
      description: 'Logins in a table that holds other things too.',
    }),
  ),
})
export type DatabaseLogins = Static<typeof DatabaseLogins>

const ChatProbe = partial(
  closed(
    {
      headers: mapOf(text('^[A-Za-z0-9-]+$', 'the name of a header'), text('^[ -~]*$', 'printable ASCII text'), {
        description: 'Sent with the message. Values may use {{id}}, which is new each time.',
      }),
      delete: urlPath('Deletes the conversation, when it gets a DELETE with the same headers. It may use {{id}}.'),
      retryStatus: Type.Integer({
        minimum: 400,
        maximum: 599,
        description: 'With this status it declines to ask a provider that has just failed. The message is sent again.',
      }),
      files: patterns('Files that the conversation leaves. Only the last name may hold a star.'),
    },
    { description: "How the message of verify.chat is sent, and kept out of the agent's memory." },
  ),
)

export const portName = text('^[a-z][a-z0-9-]*$', 'a lower-case name such as api')

/** What sandkeeper needs to know of an agent. Built-in agents and `kind: Agent` documents share it. */
export const Manifest = closed({
  home: guestPath("The agent's own folder in the sandbox."),
  processes: mapOf(portName, Process, {
    required: ['api'],
    description: 'By port name. api always runs; another runs when a Sandbox names it under ports.',
  }),
  image: Type.Optional(
    Type.Union([Type.String(), closed({ build: imageFields.build, args: imageFields.args })], {
      description: 'The image of a Sandbox that does not set image.',
    }),
  ),
  env: Type.Optional(templates),
  privateNamesEnv: Type.Optional(
    annotated(templates, {
      description: 'Further variables for a runtime on which every name resolves to a private address.',
    }),
  ),
  marker: Type.Optional(guestPath('Where the API port is published. Its folder holds nothing else.')),
  binaries: Type.Optional(
    Type.Array(Type.String(), { description: 'The programs that network rules admit, by resolved path or glob.' }),
  ),
  readablePaths: Type.Optional(Type.Array(guestPath('A folder that the agent reads, beside /usr, /lib and /etc.'))),
  config: Type.Optional(
    closed(
      {
        file: relativePath,
        format: oneOf('yaml', 'json'),
        defaults: Type.Optional(dottedValues('Values, by dotted key, that a launch adds where the file has none.')),
        privateNamesDefaults: Type.Optional(
          dottedValues('Further defaults for a runtime on which every name resolves to a private address.'),
        ),
      },
      { description: 'The file in the home that agentConfig is merged into.' },
    ),
  ),
  envFile: Type.Optional(
    annotated(relativePath, { description: 'A dotenv file in the home that overrides the environment.' }),
  ),
  pidFile: Type.Optional(
    closed(
      { file: relativePath, arguments: Type.String({ minLength: 1 }) },
      {
        description:
          "The agent's own PID file, and text in its command line. They identify an agent process that sandkeeper did not start.",
      },
    ),
  ),
  runtimeFiles: Type.Optional(
    patterns('PID files, locks and the like. Their owner and mode are repaired, and they are never saved.'),
  ),
  writablePaths: Type.Optional(patterns('What the agent must own, with all that is below it. Owners are repaired.')),
  state: Type.Optional(
    partial(
      closed(
        {
          credentials: patterns('Files that no snapshot holds, and that a restore leaves as they are.'),
          databaseLogins: Type.Array(DatabaseLogins, { description: 'The same, for rows of its databases.' }),
          secretKeys: names('Keys of its configuration whose values are scrubbed, beside api_key, token and the like.'),
          regenerable: patterns('Caches, which no snapshot holds.'),
          history: annotated(relativePath, {
            description: 'The prompt history, which is kept writable and is scrubbed.',
          }),
          sqlite: Type.Union([Type.Literal('python3'), Type.Literal('node')], {
            description: "The program whose SQLite is tried first, to copy and check the agent's databases.",
          }),
          channelFiles: patterns('What ties the agent to a messaging account, and so is never cloned.'),
          channelKeys: Type.Array(Type.String(), { description: 'The same, as dotted keys of its configuration.' }),
        },
        { description: 'Everything in the home is state, except what is listed here.' },
      ),
    ),
  ),
  startLimit: Type.Optional(
    closed(
      { starts: Type.Integer({ minimum: 2 }), within: duration },
      { description: 'How often the agent may be started before it throttles itself.' },
    ),
  ),
  chat: Type.Optional(
    closed(
      { path: Type.String(), model: Type.Optional(Type.String()), probe: Type.Optional(ChatProbe) },
      { description: 'An OpenAI-style chat endpoint on the api port, which takes the server key.' },
    ),
  ),
})
export type Manifest = Static<typeof Manifest>
