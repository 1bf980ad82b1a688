// The one schema of spec documents. It gives the types, the validator and specs/sandkeeper.schema.json.
import { type Static, type TSchema, Type } from 'typebox'
import { Manifest, portName } from '../../agents/shared/manifest.ts'
import {
  annotated,
  closed,
  duration,
  imageFields,
  mapOf,
  oneOf,
  portRange,
  relativePath,
  text,
  variableName,
} from '../../agents/shared/schema-parts.ts'
import { Policy } from '../model/policy.ts'
import { Replace } from '../model/record.ts'
import { mapValues } from '../model/values.ts'
import { Backup } from './fields/backup.ts'
import { Channels } from './fields/channels.ts'
import { ImageRegistry } from './fields/image-registry.ts'
import { Inference, WebSearch } from './fields/inference.ts'
import { Mounts } from './fields/mounts.ts'
import { Network } from './fields/network.ts'
import { Packages } from './fields/packages.ts'
import { about, either, hostAndPort, identifier, labelName, optional, url, word } from './fields/parts.ts'
import { Rollout } from './fields/rollout.ts'
import { Secret, secretWith } from './fields/secret.ts'
import { Verify } from './fields/verify.ts'

export const API_VERSION = 'sandkeeper/v1'

export const sandboxName = text(
  '^(?=.{1,19}$)[a-z0-9]+(-[a-z0-9]+)*$',
  'a name of at most 19 lower-case letters, digits and single inner hyphens',
)

const Port = either([Type.Literal('auto'), Type.Integer({ minimum: 1024, maximum: 65535 })])
const bind = text(
  '^((25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])(\\.(?!$)|$)){4}$',
  'an IPv4 address such as 127.0.0.1 or 0.0.0.0',
)

const headerName = text('^[A-Za-z0-9_-]+$', 'a header name')
const Placement = either(
  [
    Type.Literal('bearer'),
    Type.Literal('basic'),
    Type.Literal('body'),
    closed({ header: headerName }),
    closed({ query: text('^[\\w.~-]+$', 'the name of a query parameter') }),
    closed({
      path: text('^/[^\\s{}?#]*\\{credential\\}[^\\s{}?#]*$', 'a path with one {credential}, such as /bot{credential}'),
    }),
  ],
  about('Where a request carries the credential. By default, the Authorization header.'),
)

const place = { gateway: optional(identifier), workspace: optional(identifier) }

export const SandboxSpec = closed({
  agent: Type.String(about('hermes, openclaw, echo, or the name of an Agent document.')),
  image: optional(
    either(
      [
        text('^[A-Za-z0-9][\\w.:/@+-]*$', 'an image reference such as my-hermes:3'),
        closed({ version: optional(text('^[\\w][\\w.+-]*$', 'a version such as 0.19.0')), args: imageFields.args }),
        closed(imageFields),
      ],
      about("An image, a release of the agent's own image, or a folder to build."),
    ),
  ),
  packages: optional(Packages),
  mounts: optional(Mounts),
  inference: optional(Inference),
  webSearch: optional(WebSearch),
  ports: optional(
    mapOf(
      portName,
      either([...Port.anyOf, closed({ port: optional(Port), bind: optional(bind) })]),
      about('Host ports by name: auto, a number, or { port, bind }.'),
    ),
  ),
  serverKey: optional(Secret("What the agent's clients send. Left out, one is generated.")),
  env: optional(
    mapOf(
      variableName,
      either([text('^[^\\0]*$', 'text without a NUL'), Secret('The agent can read this secret.')]),
      about("Variables of the agent's processes."),
    ),
  ),
  credentials: optional(
    mapOf(
      variableName,
      secretWith(
        { hosts: Type.Array(hostAndPort, { minItems: 1 }), placement: optional(Placement) },
        'Sent only to these hosts.',
      ),
      about('Keys that the agent uses through placeholders, and never holds.'),
    ),
  ),
  providers: optional(Type.Array(identifier, about('OpenShell providers that already exist.'))),
  network: optional(Network),
  policy: optional(either([word, Policy], about("More rules in OpenShell's own format: a path, or inline."))),
  files: optional(mapOf(relativePath, closed({ from: word }), about("Files and folders in the agent's home."))),
  agentConfig: optional(Type.Record(Type.String(), Type.Unknown(), about("Merged into the agent's configuration."))),
  mcpServers: optional(
    mapOf(
      identifier,
      either([
        closed({
          url,
          headers: optional(
            mapOf(
              headerName,
              either([Type.String(), secretWith({ prefix: optional(Type.String()) }, 'Sent only to this server.')]),
            ),
          ),
        }),
        closed({
          command: word,
          args: optional(Type.Array(Type.String())),
          env: optional(mapOf(variableName, either([Type.String(), Secret('The agent can read this secret.')]))),
        }),
      ]),
      about('MCP servers, by URL or by command.'),
    ),
  ),
  channels: optional(Channels),
  checks: optional(
    mapOf(
      text('^[a-z][a-z0-9-]*$', 'a lower-case name such as outlook'),
      closed({
        command: Type.Array(Type.String(), {
          minItems: 1,
          ...about("Runs in the agent's home. Exit status 0 passes."),
        }),
        every: optional(duration),
        timeout: optional(duration),
        onFailure: optional(oneOf('report', 'restart')),
      }),
      about('Commands that test, inside the sandbox, what the agent depends on.'),
    ),
  ),
  verify: optional(Verify),
  heal: optional(
    closed({
      failures: optional(Type.Integer({ minimum: 1, maximum: 100, ...about('Failed probes before a restart.') })),
      interval: optional(duration),
      startup: optional(duration),
    }),
  ),
  resources: optional(
    closed({
      cpu: optional(either([Type.Number({ exclusiveMinimum: 0 }), text('^[1-9][0-9]*m$', 'cores, such as 2 or 500m')])),
      memory: optional(text('^[1-9][0-9]*[KMGT]i?$', 'an amount such as 512Mi or 4Gi')),
      gpu: optional(Type.Integer({ minimum: 0 })),
    }),
  ),
  readOnlyConfig: optional(Type.Boolean(about("Root owns the agent's configuration, and the agent cannot change it."))),
  snapshots: optional(
    closed({
      every: optional(duration),
      keep: optional(Type.Integer({ minimum: 1 })),
      includePromptHistory: optional(Type.Boolean()),
      exclude: optional(
        Type.Array(
          text(
            relativePath.pattern,
            'a pattern relative to /sandbox, without "." or "..", such as datasets or **/*.iso',
          ),
          about('What no snapshot holds, relative to /sandbox. A star stays within a name, and two span folders.'),
        ),
      ),
    }),
  ),
  cloneFrom: optional(
    closed({ sandbox: sandboxName, snapshot: optional(identifier) }, about('Read once, when the sandbox is created.')),
  ),
  renamedFrom: optional(annotated(sandboxName, about('That sandbox becomes this one, with its data, ports and key.'))),
  replace: optional(annotated(Replace, about('When the sandbox may be recreated without --allow-replace.'))),
  protect: optional(Type.Boolean(about('true: never pruned or destroyed.'))),
  running: optional(Type.Boolean(about('false stops the sandbox, and keeps its data and ports.'))),
  paused: optional(Type.Boolean(about('true: observe and report, change nothing.'))),
  adopt: optional(Type.Boolean(about('true: manage a sandbox that something else created.'))),
  host: optional(annotated(identifier, about("A Host's name. Needed only where there are several."))),
  openshell: optional(closed({ ...place, driverConfig: optional(Type.Record(Type.String(), Type.Unknown())) })),
})

type JsonSchema = TSchema & { description?: string; properties?: Record<string, JsonSchema>; required?: unknown }

/** The same fields with none required, since a Host's defaults and a Sandbox complete each other. */
function loosened({ required, ...schema }: JsonSchema): JsonSchema {
  return schema.properties ? { ...schema, properties: mapValues(schema.properties, loosened) } : schema
}

const defaultsSchema = loosened(closed(Type.Omit(SandboxSpec, ['host', 'renamedFrom']).properties) as TSchema)
const Defaults = Type.Unsafe<Partial<SandboxSpec>>(defaultsSchema)

/** Its values may be null, and are checked once they are merged into their Sandbox. */
const Override = Type.Unsafe<Record<string, unknown>>(
  closed(mapValues(defaultsSchema.properties ?? {}, ({ description }) => optional(Type.Unknown({ description })))),
)

const HostSpec = closed({
  runtime: optional(oneOf('openshell', 'local')),
  openshell: optional(closed(place)),
  snapshotDir: optional(annotated(word, about('Where snapshots go. Left out, the state folder.'))),
  backup: optional(Backup),
  rollout: optional(Rollout),
  imageRegistry: optional(ImageRegistry),
  alerts: optional(
    closed({
      webhook: optional(Secret('A URL that takes a JSON POST, such as a Slack incoming webhook.')),
      notReadyAfter: optional(
        annotated(duration, about('How long a sandbox may be not Ready before an alert. The default is 2m.')),
      ),
    }),
  ),
  portRanges: optional(mapOf(identifier, mapOf(portName, portRange), about('By agent, then by port name.'))),
  defaults: optional(annotated(Defaults, about("Sandbox fields for this host's sandboxes. A Sandbox's own win."))),
  overrides: optional(
    mapOf(sandboxName, Override, about("Sandbox fields by name, which win over that Sandbox's own. null unsets one.")),
  ),
})

const labels = optional(mapOf(labelName, Type.String()))
const apiVersion = Type.Literal(API_VERSION)
const metadata = closed({ name: identifier, labels })

// Keys that start with x- are free, as a place for YAML anchors.
const anchors = { patternProperties: { '^x-': {} } }

export const Documents = {
  Sandbox: closed(
    { apiVersion, kind: Type.Literal('Sandbox'), metadata: closed({ name: sandboxName, labels }), spec: SandboxSpec },
    anchors,
  ),
  Host: closed({ apiVersion, kind: Type.Literal('Host'), metadata, spec: optional(HostSpec) }, anchors),
  Agent: closed({ apiVersion, kind: Type.Literal('Agent'), metadata, spec: Manifest }, anchors),
}

const ForEditors = {
  ...Documents,
  Sandbox: {
    ...Documents.Sandbox,
    properties: { ...Documents.Sandbox.properties, spec: loosened(SandboxSpec as TSchema) },
  },
}

export const publishedSchema: object = {
  $schema: 'http://json-schema.org/draft-07/schema#',
  title: 'sandkeeper specs',
  type: 'object',
  required: ['apiVersion', 'kind'],
  properties: { kind: { enum: Object.keys(Documents) } },
  allOf: Object.entries(ForEditors).map(([kind, then]) => ({ if: { properties: { kind: { const: kind } } }, then })),
}

export type Kind = keyof typeof Documents
export type Document<K extends Kind = Kind> = Static<(typeof Documents)[K]>
export type SandboxSpec = Static<typeof SandboxSpec>
export type HostSpec = Static<typeof HostSpec>
