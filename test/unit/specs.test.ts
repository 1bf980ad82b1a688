import { readFileSync, symlinkSync } from 'node:fs'
import { basename, join } from 'node:path'
import { Ajv } from 'ajv'
import { describe, expect, test } from 'vitest'
import { parseAllDocuments } from 'yaml'
import { loadSpecs } from '../../controller/sources/specs/load.ts'
import { gitSourceId } from '../../controller/sources/specs/source.ts'
import { publishedSchema } from '../../reconcilers/spec/schema.ts'
import { folderWith } from '../support/folder.ts'

const head = (name = 'a', kind = 'Sandbox') =>
  `apiVersion: sandkeeper/v1\nkind: ${kind}\nmetadata:\n  name: ${name}\nspec:\n`
/** `fields` start on line 7. */
const hermes = (fields = '', name?) => `${head(name)}  agent: hermes\n${fields.replace(/^(?=.)/gm, '  ')}\n`
const load = (files) => loadSpecs([folderWith(files)])
const said = ({ problems }) =>
  problems.map(({ at, message, next }) =>
    `${basename(at.file)}:${at.line}:${at.column} ${message}. ${next ?? ''}`.trim(),
  )

describe('a faulty spec gets its place, its cause and its fix', () => {
  test.each([
    ['prots: {}', /:7:3 unknown key "prots" in spec\. Did you mean "ports"\?/],
    ['inference: { baseURL: "https://x.test", model: m }', /:7:16 unknown key "baseURL".*"baseUrl"/],
    ['inference: { model: m }', /:7:3 spec.inference lacks "baseUrl"/],
    [
      'inference: { baseUrl: "https://x.test", model: m, apiKey: hunter2 }',
      /:7:61 spec.inference.apiKey holds a literal secret.*fromEnv/,
    ],
    ['serverKey: { fromenv: K }', /unknown key "fromenv".*"fromEnv"/],
    ['env: { OPENAI: sk-hunter2hunter2hunter2hunter2 }', /:7:18 env.OPENAI holds a literal secret/],
    ['inference: { baseUrl: "https://u:hunter2@x.test", model: m }', /baseUrl holds a literal secret/],
    ['mcpServers: { m: { url: "https://x.test", headers: { Authorization: hunter2 } } }', /literal secret/],
    ['inference: { baseUrl: "http://localhost:8000/v1", model: m }', /:7:25 .*write host.openshell.internal:8000/],
    ['mcpServers: { m: { url: "http://127.0.0.1:9/mcp" } }', /host.openshell.internal:9/],
    ['ports: { api: 9000 }', /:7:17 port 9000 is outside the api range of hermes, 8642-8652/],
    ['ports: { api: atuo }', /must be "auto" or a whole number or a mapping\. Did you mean "auto"/],
    ['ports: { dashbord: auto }', /no port "dashbord".*"dashboard"/],
    ['ports: { api: { bind: everywhere } }', /must be an IPv4 address/],
    ['running: no', /:7:12 spec.running must be true or false/],
    ['resources: { memory: 512 }', /an amount such as 512Mi/],
    ['env: { A-B: c }', /"A-B" in spec.env must be a variable name/],
    ['env: { API_SERVER_PORT: "1" }', /API_SERVER_PORT is already set by sandkeeper/],
    ['env:\n  EMPTY:', /spec.env.EMPTY must be.*It is empty/],
    ['inference: { baseUrl: "https://x.test", model: m }\nagentConfig: { model: other }', /model is already set/],
    ['files: { ../x: { from: a.yaml } }', /must be a path inside the agent's home/],
    ['files: { SOUL.md: { from: gone.md } }', /cannot use gone.md: it does not exist/],
    ['channels: { telegram: { botToken: { fromEnv: T }, allowedUsers: " , " } }', /telegram allows nobody/],
    [
      'channels: { telegram: { botToken: { fromEnv: T }, allowedUsers: [1], allowAll: true } }',
      /both allowedUsers and allowAll/,
    ],
    ['image: { build: . }', /holds no Dockerfile/],
    [
      'policy: { network_policies: { r: { endpoints: [{ host: x.test, port: 1, protocol: rest }], binaries: [{ path: /x }] } } }',
      /needs access or rules/,
    ],
    ['env: {A: 1}\nenv: {B: 2}', /:8:3 invalid YAML: Map keys must be unique/],
  ])('%s', async (fields, expected) => {
    const messages = said(await load({ 'a.yaml': hermes(fields) }))
    expect(messages).toEqual([expect.stringMatching(expected)])
    expect(messages.join()).not.toContain('hunter2')
  })

  test('all at once, across files', async () => {
    const policy =
      'network_policies:\n  r:\n    endpoints:\n      - { host: x.test, port: 1, protocol: rest, access: bogus }\n    binaries: [{ path: /x }]'
    const specs = await load({
      'a.yaml': hermes('ports: { api: 8645 }\npolicy: policy.yaml'),
      'b.yaml': `${hermes('ports: { api: 8645 }')}---\n${head('Bad_Name')}  agent: hermes\n---\n${head('c')}  agent: hermse`,
      'd.yaml': `${head('h', 'Host')}  portRanges: { hermes: { dashboard: 8650-8660 } }`,
      'e.yaml': hermes('', 'e').replace('sandkeeper', 'sandkeepr'),
      'policy.yaml': policy,
    })
    expect(said(specs)).toEqual([
      expect.stringMatching(/^b.yaml:4:9 there is already a Sandbox a \(a.yaml:4\)/),
      expect.stringMatching(/^b.yaml:7:17 port 8645 is also pinned by a \(a.yaml:7\)/),
      expect.stringMatching(/^b.yaml:12:9 metadata.name must be a name of at most 19/),
      expect.stringMatching(/^b.yaml:21:10 there is no agent "hermse". Did you mean "hermes"/),
      expect.stringMatching(/^d.yaml:6:38 the dashboard range, 8650-8660, overlaps the api range/),
      expect.stringMatching(/^e.yaml:1:13 apiVersion must be "sandkeeper\/v1"/),
      expect.stringMatching(/^policy.yaml:4:58 .*access must be "read-only" or "read-write" or "full"/),
    ])
  })

  test.each([
    [`\`\`\`yaml\n${hermes()}\`\`\`\n`, /Markdown fence/],
    [hermes().replace(': ', ':\u00A0'), /no-break space/],
  ])('pasted text (%#)', async (text, expected) =>
    expect(said(await load({ 'a.yaml': text }))).toEqual([expect.stringMatching(expected)]),
  )

  test('on the local runtime, localhost is fine', async () => {
    const files = {
      'a.yaml': hermes('inference: { baseUrl: "http://localhost:1/v1", model: m }'),
      'h.yaml': `${head('h', 'Host')}  runtime: local`,
    }
    expect((await load(files)).problems).toEqual([])
  })

  test.each([
    [
      'an alias bomb',
      `x-0: &a0 [1]\n${Array.from({ length: 30 }, (_, n) => `x-${n + 1}: &a${n + 1} [*a${n}, *a${n}]`).join('\n')}`,
      /alias/,
    ],
    ['a cycle', 'x-a: &a [*a]', /nested more than 64/],
    ['deep nesting', `x-a: ${'['.repeat(100)}${']'.repeat(100)}`, /nested more than 64/],
    ['runaway nesting', `x-a: ${'['.repeat(1 << 20)}`, /nested more than 64/],
    [
      'a large value under many aliases',
      `x-a: &a ${'x'.repeat(1 << 20)}\nx-b: [${'*a,'.repeat(100)}]`,
      /more than 2,000,000 values or 64 MiB/,
    ],
    ['a flood of documents', '---\n'.repeat(50_001), /more than 50,000 documents/],
    ['a policy that is a device', '  policy: /dev/zero', /not a regular file/],
    ['a huge file', `#${'x'.repeat(9 << 20)}`, /larger than 8 MiB/],
  ])('%s is refused', async (_, text, expected) => {
    expect(said(await load({ 'a.yaml': `${hermes()}${text}\n` }))).toEqual([expect.stringMatching(expected)])
  })
})

describe('specs as people save them mean the same as a clean one', () => {
  const clean = hermes('ports: { api: 8645 }\nrunning: false\nenv: { A: "1.10", B: "true", C: "007" }')
  const utf16 = Buffer.from(`\uFEFF${clean}`, 'utf16le')
  const others = {
    'k8s.yaml': 'apiVersion: agents.x-k8s.io/v1\nkind: Sandbox',
    'helm.yaml': 'a: {{ .b }\n',
    'ci.yml': 'on: push',
    'p.json': '{}',
  }
  const json = JSON.stringify(parseAllDocuments(clean)[0].toJS(), null, '\t')
  test.each([
    ['CRLF', { 'a.yaml': clean.replaceAll('\n', '\r\n') }],
    ['a BOM', { 'a.yaml': `\uFEFF${clean}` }],
    ['UTF-16, little-endian', { 'a.yaml': utf16 }],
    ['UTF-16, big-endian', { 'a.yaml': Buffer.from(utf16).swap16() }],
    ['JSON with tabs', { 'a.json': json }],
    ['empty documents', { 'a.yaml': `---\n# nothing\n---\n${clean}---\n` }],
    ['an upper-case extension in a subfolder', { 'my specs/A.YML': clean }],
    [
      'editor backups',
      { 'a.yaml': clean, 'a.yaml~': clean, '.#a.yaml': clean, '#a.yaml#': clean, 'a.yaml.orig': clean },
    ],
    ["other tools' files", { 'a.yaml': clean, ...others }],
    [
      'quoted numbers and unquoted text',
      { 'a.yaml': hermes('ports: { api: "8645" }\nrunning: "false"\nenv: { A: 1.10, B: true, C: 007 }') },
    ],
    [
      'anchors and merge keys',
      {
        'a.yaml': `x-env: &env { A: 1.10, B: true }\n${hermes('ports: { api: 8645 }\nrunning: false\nenv: { <<: *env, C: "007" }')}`,
      },
    ],
  ])('%s', async (_, files) => {
    const { sandboxes, problems } = await load(files)
    expect(problems).toEqual([])
    expect(sandboxes.map(({ spec }) => spec)).toEqual([JSON.parse(json).spec])
  })

  test('keys that JavaScript knows are keys like any other', async () => {
    const [{ spec }] = (await load({ 'a.yaml': hermes('env: { __proto__: a, constructor: b }') })).sandboxes
    expect(Object.entries(spec.env)).toEqual([
      ['__proto__', 'a'],
      ['constructor', 'b'],
    ])
  })

  test('a linked folder is read once, and a loop of links ends', async () => {
    const dir = folderWith({ 'real/a.yaml': clean })
    symlinkSync('real', join(dir, 'link'))
    symlinkSync('..', join(dir, 'real/up'))
    expect(await loadSpecs([dir, join(dir, 'link')])).toMatchObject({ problems: [], sandboxes: [{ name: 'a' }] })
  })
})

test('every way to write a remote names one source', () => {
  const urls = ['git@Example.com:t/f.git', 'https://u:p@example.com/t/f', 'ssh://git@example.com:2222/t/f.git/']
  expect(urls.map((url) => gitSourceId(url, 'specs'))).toEqual(Array(3).fill('example.com/t/f//specs'))
})

test('editors can check the examples with the published schema', () => {
  const check = new Ajv({ strict: false }).compile(JSON.parse(JSON.stringify(publishedSchema)))
  const examples = parseAllDocuments(readFileSync('specs/sandboxes.yaml', 'utf8')).map((each) => each.toJS())
  expect([...examples, { ...examples[0], spec: { agnet: 'echo' } }].map((each) => check(each))).toEqual([
    true,
    true,
    false,
  ])
})

test("the manual's examples are valid", async () => {
  expect(await loadSpecs(['docs/examples/hermes'])).toMatchObject({
    problems: [],
    sandboxes: [{ name: 'mail' }, { name: 'research' }],
  })
})
