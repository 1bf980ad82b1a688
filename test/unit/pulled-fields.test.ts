// What a pulled repository may do without an --allow word.
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { stringify } from 'yaml'
import { FIELDS, OPEN } from '../../controller/sources/git/fields.ts'
import { authorize, checkPermissions, PERMISSIONS } from '../../controller/sources/git/trust.ts'
import { Documents } from '../../reconcilers/spec/schema.ts'
import { folderWith } from '../support/folder.ts'

function unlisted(schema, rule, path) {
  if (rule === undefined) return [path]
  if (rule === OPEN || typeof rule === 'function') return []
  const named = [schema.additionalProperties, ...Object.values(schema.patternProperties ?? {})]
  return [
    ...[...(schema.anyOf ?? []), ...(schema.allOf ?? []), ...[schema.items ?? []].flat()].flatMap((each) =>
      unlisted(each, rule, path),
    ),
    ...Object.entries(schema.properties ?? {}).flatMap(([key, each]) => unlisted(each, rule[key], `${path}.${key}`)),
    ...named.filter(Boolean).flatMap((each) => unlisted(each, rule['*'], `${path}.*`)),
  ]
}

test.each(Object.keys(Documents))('every field of a %s is listed in controller/sources/git/fields.ts', (kind) => {
  expect(unlisted(Documents[kind].properties.spec, FIELDS[kind], 'spec')).toEqual([])
})

test('that check finds a field deep in a list, a mapping and an alternative', () => {
  const inner = { anyOf: [{ type: 'string' }, { properties: { port: {}, fresh: {} } }] }
  const schema = { properties: { ports: { additionalProperties: { items: inner } } } }
  expect(unlisted(schema, FIELDS.Sandbox, 'spec')).toEqual(['spec.ports.*.fresh'])
})

function wordsFor(kind, spec, files = {}, allowed = []) {
  const root = folderWith(files)
  const findings = authorize({ document: { kind, spec }, parsed: { file: join(root, 'a.yaml') } }, root, allowed)
  return findings.map(({ next }) => /add: --allow ([\w.]+)/.exec(next)?.[1] ?? next).sort()
}

const command = { fromCommand: ['pass', 'show', 'x'] }
const PLAINTEXT_POLICY = { network_policies: { a: { endpoints: [{ allow_plaintext_credentials: true }] } } }
const inside = { fromFile: 'f', key: 'K' }

test.each([
  ['Sandbox', { env: { K: { fromEnv: 'K' } } }, ['env']],
  ['Sandbox', { env: { K: { fromFile: '../f', key: 'K' } } }, ['files']],
  ['Sandbox', { env: { K: { fromSops: '../f', key: 'K' } } }, ['files']],
  ['Sandbox', { env: { K: inside, L: { fromSops: 'f', key: 'K' } } }, []],
  ['Sandbox', { credentials: { K: { ...command, hosts: ['a.test'] } } }, ['commands']],
  ['Sandbox', { inference: { fallback: [{ apiKey: command }, { apiKey: { fromEnv: 'K' } }] } }, ['commands', 'env']],
  ['Sandbox', { env: { fromCommand: 'text', fromFile: '../text' } }, []],
  ['Sandbox', { network: { presets: ['github', 'own.yaml', '../other.yaml'] } }, ['files']],
  ['Sandbox', { packages: { pip: ['a'] }, mounts: [{ from: '/data', to: '/sandbox/data' }] }, ['mounts', 'packages']],
  ['Sandbox', { packages: { pip: [] }, mounts: [], providers: [], adopt: false }, []],
  ['Sandbox', { image: { args: { BASE: 'x' } } }, ['image.build']],
  ['Sandbox', { network: { allow: [{ host: 'a.test:80', allowPlaintextCredentials: true }] } }, ['plaintext']],
  ['Sandbox', { policy: PLAINTEXT_POLICY }, ['plaintext']],
  ['Host', { alerts: { webhook: command } }, ['commands']],
  ['Host', { backup: { repository: 's3:https://s3.example.com/b', password: inside } }, ['backup']],
  ['Host', { backup: { repository: 'rclone:b:c', password: inside } }, ['backup', 'commands']],
  ['Host', { backup: { repository: '/b', env: { K: command } } }, ['backup', 'commands']],
  ['Agent', { image: { build: '.', args: {} } }, ['image.build']],
])('a %s with %j needs %j, and no other word', (kind, spec, words) => {
  const others = PERMISSIONS.filter((word) => !words.includes(word))
  expect(wordsFor(kind, spec, {}, others)).toEqual(words)
  expect(checkPermissions(words).isOk()).toBe(true)
  expect(wordsFor(kind, spec, {}, words)).toEqual([])
})

test.each([{ snapshotDir: 'here' }, { backup: { repository: 'here' } }, { backup: { repository: 'local:./a:b' } }])(
  "%j would put data into a commit's folder, which no word allows",
  (spec) => expect(wordsFor('Host', spec, {}, ['all'])).toEqual(['Give an absolute path.']),
)

test("a commit's folder cannot be mounted", () => {
  const mounts = [{ from: 'documents', to: '/sandbox/documents' }]
  expect(wordsFor('Sandbox', { mounts }, {}, ['all'])).toEqual([
    'Give an absolute path, or send the folder with files.',
  ])
})

test.each([
  ['Sandbox', { fresh: true }],
  ['Sandbox', { inference: { fallback: [{ fresh: 1 }] } }],
  ['Sandbox', { env: { K: { fromVault: 'k' } } }],
  ['Sandbox', { protect: { fresh: 1 } }],
  ['Host', { alerts: { fresh: 1 } }],
  ['Agent', { constructor: 1 }],
])('a field that is not listed, as in a %s with %j, is denied', (kind, spec) => {
  expect([wordsFor(kind, spec, {}, PERMISSIONS), wordsFor(kind, spec, {}, ['all'])]).toEqual([['all'], []])
})

describe('a SOPS file', () => {
  const spec = { env: { K: { fromSops: 'f', key: 'k' } } }
  const local = { age: [{ recipient: 'age1' }], mac: 'm', version: '3.13.1' }
  const file = (more) => ({ k: 'ENC[]', sops: { ...local, ...more } })
  const vault = [{ vault_address: 'https://vault.example.com' }]
  const dotenv = 'k=ENC[]\nsops_mac=m\nsops_age__list_0__map_enc=x\n'

  test.each([
    ...['kms', 'gcp_kms', 'azure_kv', 'hc_vault', 'hckms', 'next_cloud'].map((kind) =>
      stringify(file({ [kind]: [{}] })),
    ),
    stringify(file({ key_groups: [{ age: [{}] }, { hc_vault: vault }] })),
    JSON.stringify(file({ HC_Vault: vault })),
    JSON.stringify({ ...file(), SOPS: { hc_vault: vault } }),
    `${stringify(file())}---\n${stringify(file({ hc_vault: vault }))}`,
    `${dotenv}sops_hc_vault__list_0__map_vault_address=x\n`,
    `${dotenv}sops_key_groups__list_1__map_kms__list_0__map_arn=x\n`,
  ])('with a remote key needs sops.remote: %j', (f) => {
    expect([wordsFor('Sandbox', spec, { f }), wordsFor('Sandbox', spec, { f }, ['sops.remote'])]).toEqual([
      ['sops.remote'],
      [],
    ])
  })

  test.each([
    stringify(file({ kms: [], hc_vault: null, pgp: [{ fp: 'A' }], unencrypted_suffix: '_unencrypted' })),
    stringify(file({ key_groups: [{ age: [{}], hc_vault: [] }], shamir_threshold: 1 })),
    `${dotenv}sops_key_groups__list_0__map_age__list_0__map_enc=x\n`,
  ])('with only age and PGP keys needs no word: %j', (f) => {
    expect(wordsFor('Sandbox', spec, { f })).toEqual([])
  })
})

test.each([{ policy: 'p.yaml' }, { network: { presets: ['p.yaml'] } }])(
  'allow_plaintext_credentials in the file of %j needs its word',
  (spec) => {
    expect(wordsFor('Sandbox', spec, { 'p.yaml': stringify(PLAINTEXT_POLICY) })).toEqual(['plaintext'])
    expect(wordsFor('Sandbox', spec, { 'p.yaml': 'network_policies: {}' })).toEqual([])
  },
)
