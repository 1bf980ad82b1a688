// OpenShell's policy format, with the closed sets of values that OpenShell itself does not check.
import { type Static, type TObject, type TProperties, Type } from 'typebox'
import { closed, partial, mapOf, oneOf, text } from '../../agents/shared/schema-parts.ts'

/** OpenShell adds fields in patch releases. So an unknown key here is a warning, and OpenShell decides when planning. */
const extensible = <T extends TProperties>(properties: T): TObject<T> => closed(properties, { extensible: true })

export const Access = oneOf('read-only', 'read-write', 'full')
const Port = Type.Integer({ minimum: 1, maximum: 65535 })
const Paths = Type.Array(text('^(?!.*/\\.\\.(/|$))/', 'an absolute path without ".."'))
const Open = Type.Record(Type.String(), Type.Unknown())
const Identity = text('^(sandbox|[1-9][0-9]*)$', '"sandbox" or a numeric id other than 0')

const Endpoint = partial(
  extensible({
    host: text('^[A-Za-z0-9*_.:\\[\\]-]+$', 'a host name, without scheme, port or path'),
    port: Port,
    ports: Type.Array(Port),
    path: Type.String(),
    protocol: oneOf('rest', 'websocket', 'graphql', 'mcp', 'json-rpc', 'sql', 'tcp'),
    tls: oneOf('skip', 'terminate', 'passthrough'),
    enforcement: oneOf('enforce', 'audit'),
    access: Access,
    rules: Type.Array(closed({ allow: Open }), { minItems: 1 }),
    deny_rules: Type.Array(Open, { minItems: 1 }),
    allowed_ips: Type.Array(Type.String()),
    allow_encoded_slash: Type.Boolean(),
    websocket_credential_rewrite: Type.Boolean(),
    request_body_credential_rewrite: Type.Boolean(),
    forward_request_id: Type.Boolean(),
    forward_trace_context: Type.Boolean(),
    allow_uninspected_credentials: Type.Boolean(),
    allow_plaintext_credentials: Type.Boolean(),
    persisted_queries: oneOf('deny', 'allow_registered'),
    graphql_persisted_queries: Open,
    graphql_max_body_bytes: Type.Integer({ minimum: 0 }),
    credential_signing: oneOf('sigv4', 'sigv4:body', 'sigv4:no_body'),
    signing_service: Type.String(),
    signing_region: Type.String(),
    credential_binding: closed({ provider: Type.String() }),
    json_rpc: Open,
    mcp: Open,
  }),
)

export const Rule = extensible({
  name: Type.Optional(Type.String()),
  endpoints: Type.Array(Endpoint, { minItems: 1 }),
  binaries: Type.Optional(Type.Array(extensible({ path: Type.String({ minLength: 1 }) }))),
})

export const Policy = partial(
  extensible({
    version: Type.Literal(1),
    filesystem_policy: partial(extensible({ include_workdir: Type.Boolean(), read_only: Paths, read_write: Paths })),
    landlock: extensible({ compatibility: oneOf('best_effort', 'hard_requirement') }),
    process: partial(extensible({ run_as_user: Identity, run_as_group: Identity })),
    network_policies: mapOf(
      text('^(?!sandkeeper_|_provider_)', 'a rule name that does not start with sandkeeper_ or _provider_'),
      Rule,
    ),
    network_middlewares: Open,
  }),
)

export type Policy = Static<typeof Policy>
export type Rule = Static<typeof Rule>
export type Endpoint = Static<typeof Endpoint>
