// Specs as people write them.
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import * as fc from 'fast-check'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { parse, stringify } from 'yaml'
import { authorize } from '../../controller/sources/git/trust.ts'
import { loadSpecs } from '../../controller/sources/specs/load.ts'
import { prunable, removedSandboxes } from '../../controller/sources/specs/removed.ts'
import { doubtAbout } from '../../controller/secrets/doubt.ts'
import { secretReader } from '../../controller/secrets/reader.ts'
import { folderWith } from '../support/folder.ts'
import { agent, echo, host, sandbox } from '../support/project.ts'

const yaml = (...documents) => documents.map((each) => stringify(each)).join('---\n')
const load = (files, options?) => loadSpecs([folderWith(files)], options)
const said = ({ problems }) =>
  problems.map(
    ({ at, severity, code, message, next }) =>
      `${basename(at.file)}:${at.line} ${severity} ${code}: ${message}. ${next}`,
  )
const saying = (...patterns) => patterns.map((pattern) => expect.stringMatching(pattern))
/** Its spec's fields start on line 7. */
const a = yaml(echo('a'))
const processes = { api: { command: ['serve'], range: '9000-9010', health: '/' } }
const mine = (more) => agent('mine', { home: '/sandbox/.mine', image: 'mine:1', processes, ...more })
const TOKEN = `ghp_${'hunter2'.repeat(5)}`

describe('what looks like ours', () => {
  test.each([
    ['a domain in apiVersion', a.replace('sandkeeper/', 'sandkeeper.io/'), /a.yaml:1 error .*must be "sandkeeper\/v1"/],
    ['a subdomain in apiVersion', a.replace('sandkeeper/', 'apps.sandkeeper.dev/'), /a.yaml:1 error/],
    [
      'a stray --- before a field',
      `${a}---\n  protect: true\n`,
      /a.yaml:8 error spec.stray: "protect" belongs to no spec/,
    ],
    ['a stray --- before an item', `${a}---\n- packages.example.com\n`, /a.yaml:8 warning spec.skipped/],
    ['a List', yaml({ apiVersion: 'v1', kind: 'List', items: [echo('a')] }), /a.yaml:4 warning spec.skipped/],
    ['a spec below a key', yaml({ fleet: { one: echo('a') } }), /a.yaml:3 warning spec.skipped/],
    ['a spec as text', yaml({ data: a }), /a.yaml:1 warning spec.skipped/],
    ["another tool's apiVersion", a.replace('sandkeeper/', 'apps/'), /a.yaml:1 warning .*looks like a Sandbox/],
  ])('is named with %s, and is not pruned', async (_, text, expected) => {
    const specs = await load({ 'a.yaml': text, 'b.yaml': yaml(echo('b')) })
    expect(said(specs)).toEqual(saying(expected))
    const recordOf = (name) => [name, { source: { ...specs.complete[0], file: 'old.yaml', uses: [] }, paused: {} }]
    const records = new Map(['a', 'gone'].map(recordOf))
    if (specs.problems[0].severity === 'warning')
      expect(prunable(specs, removedSandboxes(specs, records), records).value).toEqual(['gone'])
  })

  test('is named where the name of its file slipped', async () =>
    expect(said(await load({ 'a.yaml.txt': a, 'b.yam': a, 'c.yaml.off': a, 'd.jsonc': '{}' }))).toEqual(
      saying(/^a.yaml.txt:1 warning .*for its name/, /^b.yam:1 warning/),
    ))

  test('is read from a list, with the places of its items', async () => {
    const list = [echo('a'), echo('b', { env: { V: 1 } })]
    expect(await load({ 'a.json': JSON.stringify(list) })).toMatchObject({
      problems: [],
      sandboxes: [{ name: 'a' }, { name: 'b', spec: { env: { V: '1' } } }],
    })
    expect(said(await load({ 'a.yaml': stringify([echo('a'), echo('b', { prots: {} })]) }))).toEqual(
      saying(/:13 .*"prots"/),
    )
  })

  test("is not another tool's document beside it", async () => {
    const others = [{ apiVersion: 'templates.gatekeeper.sh/v1', kind: 'Agent' }, { 'x-notes': 'mine' }]
    expect((await load({ 'a.yaml': yaml(echo('a'), ...others) })).problems).toEqual([])
  })
})

test.each([
  'env: {\n    A: b c\n}',
  'env: {\nA: b c,\n}',
  'env: { A: "b\nc" }',
  'env:\n    A: "b\n  c"',
  'env: { A: "b c" }# tight',
])('%j has one reading, with a comment or without', async (fields) => {
  for (const comment of ['', '# why? Grüße!\n']) {
    const specs = await load({ 'a.yaml': `${comment}${a}  ${fields}\n  protect: true\n` })
    expect(specs).toMatchObject({ problems: [], sandboxes: [{ spec: { env: { A: 'b c' }, protect: true } }] })
  }
})

test.each([
  ['{', '// ours\n{'],
  ['"mood"', '// how it talks\n"mood"'],
  ['"mood"', '/* how it talks */ "mood"'],
])('a JavaScript comment before %s in JSON is named, and becomes no key', async (before, after) => {
  const text = JSON.stringify(echo('a', { agentConfig: { '//a.test/:key': 1, mood: 'calm' } }), null, 2)
  expect((await load({ 'a.json': text })).problems).toEqual([])
  expect(said(await load({ 'a.json': text.replace(before, after) }))).toEqual(saying(/spec.syntax: .*comment with "#"/))
})

test("another tool's JSON of 28,000 keys is skipped, and a repeat among as many of ours is found", async () => {
  const keys = Object.fromEntries(Array.from({ length: 28_000 }, (_, index) => [`package-${index}`, '^1.0.0']))
  const ours = `${yaml(echo('b', { agentConfig: keys }))}    package-0: again\n`
  const specs = await load({ 'a.yaml': a, 'b.yaml': ours, 'lock.json': JSON.stringify(keys, null, 1) })
  expect([specs.sandboxes.length, said(specs)]).toEqual([1, saying(/^b.yaml:28008 error .*must be unique/)])
})

test('Latin-1 is an error in a value, a warning in a comment, and nothing in the files of others', async () => {
  const latin = (text) => Buffer.from(text, 'latin1')
  const specs = await load({
    'a.yaml': latin(`${a}  env: { A: Grüße }\n`),
    'b.yaml': latin(`# Grüße\n${yaml(echo('b'))}`),
    'c.yaml': latin('greeting: Grüße\n'),
    'd.yaml': yaml(echo('d', { env: { A: '\uFFFD' } })),
  })
  expect(said(specs)).toEqual(
    saying(/^a.yaml:7 error spec.encoding: .*not UTF-8.*Latin-1/, /^b.yaml:1 warning spec.encoding/),
  )
})

test.each([
  ['KEY=value', /NAME=value/],
  ['# ours\nexport api_key = value', /NAME=value/],
  ['"value"', /quotes/],
  ['value ', /white space/],
  ['dmFsdWU=', undefined],
  ['QQ==', undefined],
  ['https://a.test/?k=v', undefined],
  ['{ "type": "account" }', undefined],
  ['-----BEGIN KEY-----\nQQ==\n-----END KEY-----', undefined],
])('a secret file that holds %j keeps that value', async (value, doubt) => {
  expect(
    await secretReader({})
      .read({ fromFile: 'key' }, folderWith({ key: `${value}\n` }))
      .unwrapOr(''),
  ).toBe(value)
  expect(doubtAbout(value)).toEqual(doubt && expect.stringMatching(doubt))
})

test.each([
  [
    echo('a', { env: { REGION: '${MY_REGION}' } }),
    /warning spec.unexpanded: env.REGION .*MY_REGION.*fromEnv: MY_REGION/,
  ],
  [echo('a', { env: { P: '$HOME/bin' } }), /fromEnv: HOME/],
  [echo('a', { env: { P: 'a-${B:-c}' } }), /fromEnv: B/],
  [echo('a', { serverKey: { fromFile: '$HOME/key' } }), /HOME.*~\/ is your home/],
  [host({ snapshotDir: '${HOME}/s' }), /snapshotDir names the variable HOME/],
  [mine({ env: { A: '${B}' } }), /fromEnv: B/],
  [
    echo('a', { checks: { c: { command: ['curl', '-H', `Authorization: ${TOKEN}`] } } }),
    /warning .*command.2 holds a literal secret/,
  ],
  [echo('a', { openshell: { driverConfig: { env: [TOKEN] } } }), /warning .*driverConfig.env.0 holds a literal secret/],
  [mine({ env: { GH: TOKEN, API_TOKEN: '{{serverKey}}' } }), /warning .*env.GH holds a literal secret/],
  [
    sandbox('a', { agent: 'hermes', mcpServers: { m: { url: `https://a.test/\${ORG}?t=${TOKEN}` } } }),
    /warning .*literal secret/,
  ],
  [
    sandbox('a', { agent: 'hermes', agentConfig: { a: 'https://u:hunter2@a.test/${B}', b: 'https://u:${P}@a.test' } }),
    /agentConfig.a holds/,
  ],
  [
    echo('a', { env: { BIG: 'x'.repeat(200_000), FITS: 'x'.repeat(131_066) } }),
    /error spec.too-long: env.BIG .*at most 131067 \(128 KiB\)/,
  ],
  [echo('a', { checks: { c: { command: ['echo', 'é'.repeat(70_000)] } } }), /error spec.too-long/],
])('text that cannot work as it is meant is named (%#)', async (document, expected) => {
  const messages = said(await load({ 'a.yaml': yaml(document) }))
  expect(messages).toEqual(saying(expected))
  expect(messages.join()).not.toContain('hunter2')
})

describe('~', () => {
  const homeWith = (files) => {
    const home = folderWith(files)
    vi.stubEnv('HOME', home)
    onTestFinished(() => void vi.unstubAllEnvs())
    return home
  }
  const fields = { files: { 'SOUL.md': { from: '~/soul.md' } }, policy: '~/p.yaml', serverKey: { fromFile: '~/key' } }

  test("is the home folder, also in a Host's defaults", async () => {
    const home = homeWith({ 'soul.md': 'calm', 'p.yaml': 'version: 1', key: 'k' })
    const specs = await load({ 'hosts/h.yaml': yaml(host({ snapshotDir: '~/s', defaults: fields })), 'a.yaml': a })
    const [{ files, spec, folder }] = specs.sandboxes
    expect([specs.problems, specs.host.snapshotDir, atob(files['SOUL.md'].base64)]).toEqual([
      [],
      join(home, 's'),
      'calm',
    ])
    expect(await secretReader({}).read(spec.serverKey, folder).unwrapOr('')).toBe('k')
  })

  test('leaves a secret in a folder of that name as it was', async () => {
    homeWith({ key: 'other' })
    expect(
      await secretReader({})
        .read({ fromFile: '~/key' }, folderWith({ '~/key': 'mine' }))
        .unwrapOr(''),
    ).toBe('mine')
  })

  test('is outside a pulled repository', async () => {
    homeWith({ 'soul.md': 'calm', 'p.yaml': 'version: 1' })
    const root = folderWith({ 'a.yaml': yaml(echo('a', fields), host({ snapshotDir: '~/s' })) })
    const pull = async (allowed) => said(await loadSpecs([root], { vet: (found) => authorize(found, root, allowed) }))
    expect(await pull(['snapshotDir'])).toEqual(saying(...Array(3).fill(/may not read ~\/.*--allow files/)))
    expect(await pull(['snapshotDir', 'files'])).toEqual([])
  })
})

describe("one of NemoClaw's presets", () => {
  const rules = (endpoint = {}) => ({
    wiki: {
      name: 'wiki',
      endpoints: [{ host: 'wiki.test', port: 443, ...endpoint }],
      binaries: [{ path: '/usr/bin/node' }],
    },
  })
  const loadWith = (endpoint, more = {}) =>
    load({
      'a.yaml': yaml(echo('a', { policy: 'wiki.yaml', ...more })),
      'wiki.yaml': yaml({ preset: { name: 'wiki', description: 'A wiki' }, network_policies: rules(endpoint) }),
    })

  test('is a policy as it is', async () => {
    const { problems, sandboxes } = await loadWith({ access: 'full', tls: 'skip' })
    expect([problems, sandboxes[0].policy]).toEqual([[], { network_policies: rules({ access: 'full', tls: 'skip' }) }])
  })

  test('is checked like any other', async () =>
    expect(said(await loadWith({ access: 'all' }))).toEqual(saying(/^wiki.yaml:10 error .*access must be/)))

  test("gets the sandbox's name", async () => {
    const bound = { credential_binding: { provider: '{sandboxName}-bridge' } }
    const { problems, sandboxes } = await loadWith(bound, { providers: ['a-bridge'] })
    expect([problems, sandboxes[0].policy.network_policies]).toEqual([
      [],
      rules({ credential_binding: { provider: 'a-bridge' } }),
    ])
    expect(said(await loadWith(bound))).toEqual(saying(/warning .*needs the provider a-bridge/))
  })
})

test('no value in any place makes loading throw, or troubles another file', async () => {
  const full = {
    ...{ image: { build: 'image', args: { A: 'b' } }, host: 'test', ports: { api: { port: 9001 } }, policy: 'p.yaml' },
    ...{ files: { f: { from: 'p.yaml' } }, env: { A: { fromFile: 'k' } }, agentConfig: { a: [1] } },
    ...{
      inference: { baseUrl: 'https://a.test', model: 'm' },
      network: { allow: ['a.test'] },
      checks: { c: { command: ['x'] } },
    },
  }
  const documents = [
    sandbox('a', { agent: 'mine', ...full }, { l: 'v' }),
    host({ snapshotDir: '/s', portRanges: { mine: { api: '9000-9005' } }, defaults: { env: { B: 'c' } } }),
    mine({ binaries: ['/x'], config: { file: 'c.yaml', format: 'yaml' } }),
    { network_policies: { r: { endpoints: [{ host: 'a.test', port: 1 }], binaries: [{ path: '/x' }] } } },
  ]
  const pathsOf = (data) =>
    typeof data === 'object'
      ? Object.entries(data).flatMap(([key, inner]) => [[], ...pathsOf(inner)].map((path) => [key, ...path]))
      : []
  const odd = [
    '{ toString: x }',
    '[{ toString: x, valueOf: x }]',
    '{ __proto__: a }',
    'constructor',
    '"\\0"',
    '~',
    '.nan',
    '[]',
    '{ length: 1e9 }',
    'true',
  ]
  const dir = folderWith({ 'image/Dockerfile': '', 'z.yaml': yaml(echo('z')) })
  const loadAll = (all) => {
    for (const [index, name] of ['a', 'h', 'm', 'p'].entries())
      writeFileSync(join(dir, `${name}.yaml`), stringify(all[index]))
    return loadSpecs([dir], { vet: (found) => authorize(found, dir, ['all']) })
  }
  expect((await loadAll(documents)).problems).toEqual([])
  for (const [index, path] of pathsOf(documents).entries()) {
    for (const value of [odd[0], ...(await fc.sample(fc.constantFrom(...odd), { seed: index, numRuns: 3 }))]) {
      const all = structuredClone(documents)
      path.slice(0, -1).reduce((inner, key) => inner[key], all)[path.at(-1)] = parse(value)
      const { problems, sandboxes } = await loadAll(all)
      expect(problems.filter(({ at, code }) => !at || code === 'internal')).toEqual([])
      if (path[0] !== '1') expect(sandboxes.map(({ name }) => name)).toContain('z')
    }
  }
})

test('sandboxes that name one file share its content', async () => {
  const fields = { files: { big: { from: 'data/big' }, all: { from: 'data' } } }
  const { sandboxes } = await load({ 'a.yaml': yaml(echo('a', fields), echo('b', fields)), 'data/big': 'x' })
  expect(new Set(sandboxes.flatMap(({ files }) => Object.values(files))).size).toBe(1)
})

describe('a .dockerignore', () => {
  const patterns = '# big\n/data/\n*.log\n**/cache\ndocs\n!docs/keep*.md\nDockerfile\nv[0-9].?\n'
  const digestWith = async (files, prepare = (_) => {}) => {
    const dir = folderWith({
      'a.yaml': yaml(echo('a', { image: { build: '.' } })),
      Dockerfile: '',
      '.dockerignore': patterns,
      ...files,
    })
    prepare(dir)
    return (await loadSpecs([dir])).sandboxes[0].buildContext.digest
  }

  test.each([
    ['data/deep/file', true],
    ['a.log', true],
    ['cache/x', true],
    ['src/cache/x', true],
    ['docs/other.md', true],
    ['v1.a', true],
    ['src/a.log', false],
    ['src/data/file', false],
    ['docs/keep-this.md', false],
    ['Dockerfile', false],
  ])('leaves %s out of the image: %s', async (path, isIgnored) =>
    expect((await digestWith({ [path]: 'x' })) === (await digestWith({}))).toBe(isIgnored),
  )

  test('keeps what it names from being read', async () => {
    const withBrokenLink = (dir) => (
      mkdirSync(join(dir, 'data/.venv'), { recursive: true }),
      symlinkSync('/gone', join(dir, 'data/.venv/python'))
    )
    expect(await digestWith({}, withBrokenLink)).toBe(await digestWith({}))
  })
})
