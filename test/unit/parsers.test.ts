import { Type } from 'typebox'
import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { parse } from 'yaml'
import { editConfiguration, parseConfiguration } from '../../controller/config/edit.ts'
import { escapeControls, jsonText } from '../../controller/cli/output/terminal.ts'
import { readReply } from '../../controller/runtimes/guest.ts'
import { failure } from '../../controller/runtimes/openshell/failures.ts'
import { dialectOf } from '../../controller/runtimes/openshell/dialect.ts'
import { readAttachments, readDenials, readForwardList, readPage } from '../../controller/runtimes/openshell/parse.ts'
import { settledHost } from '../model/host.ts'
import { helperIn } from '../support/helper.ts'

const output = (stdout, stderr = '') => ({ stdout, stderr, exitCode: 0 })
const seeded = { seed: 1, numRuns: 300 }
const anyText = fc.string({ unit: 'binary' })
const garbage = fc.oneof(anyText, fc.json()).filter((text) => !/^\s*\[\s*\]\s*$/.test(text))

test('the forward list is read through its colours', () => {
  const text =
    'SANDBOX BIND      PORT     PID        STATUS\ndemo    127.0.0.1 8650     9800       \x1b[32mrunning\x1b[39m\ndemo    0.0.0.0   8651     9818       \x1b[31mdead\x1b[39m\n'
  expect(readForwardList(output(text))._unsafeUnwrap()).toEqual([
    { sandbox: 'demo', bind: '127.0.0.1', port: 8650, pid: 9800, alive: true },
    { sandbox: 'demo', bind: '0.0.0.0', port: 8651, pid: 9818, alive: false },
  ])
  expect(readForwardList(output('', 'No active forwards.\n'))._unsafeUnwrap()).toEqual([])
  expect(readForwardList(output(text.slice(0, -20))).isErr()).toBe(true)
})

test('garbage from OpenShell or from a sandbox is an error, never an empty result', async () => {
  await fc.assert(
    fc.property(garbage, anyText, (stdout, stderr) => {
      const results = [
        readForwardList(output(stdout, stderr)),
        readAttachments(output(stdout, stderr)),
        readPage('sandboxes', Type.Object({ name: Type.String() }), stdout),
        readReply('inspect', '--frame--', output(stdout, stderr)),
        readReply('inspect', '--frame--', output(`--frame--${stdout}--frame--`)),
        readReply('inspect', '--frame--', output(`--frame--{"value":${stdout}}--frame--`)),
      ]
      expect(results.filter((result) => result.isOk())).toEqual([])
    }),
    seeded,
  )
})

test('an error is matched across its line breaks', () => {
  const wrapped =
    'Error:   × code: \'Some entity that we attempted to create already\n  │ exists\', message:\n  │ "provider already\n  │ exists"\n\n'
  expect(failure(wrapped)).toMatchObject({
    code: 'openshell.exists',
    message: 'OpenShell says: provider already exists',
  })
  expect(failure('Error:   × transport error\n  ├─▶ tcp connect error\n').code).toBe('gateway.down')
})

test.each([
  ['openshell 0.0.111', true],
  ['0.0.112-dev.7+g2f7fb6559', true],
  ['0.1.13', true],
  ['0.0.111-dev.3', false],
  ['0.0.99', false],
  ['0.2.0', false],
  ['unknown', false],
])('version %s is supported: %s', (text, supported) => expect(dialectOf('it', text).isOk()).toBe(supported))

test('denials name the host, and the program or the request', () => {
  const log = [
    '[1.0] [sandbox] [OCSF ] [ocsf] NET:OPEN [MED] DENIED /usr/bin/curl(64) -> example.com:443 [policy:- engine:opa]',
    '[1.1] [sandbox] [OCSF ] [ocsf] NET:OPEN [INFO] ALLOWED /usr/bin/curl(65) -> packages.example.com:443 [policy:p engine:opa]',
    '[1.1] [sandbox] [OCSF ] [ocsf] NET:OPEN [MED] DENIED /usr/bin/curl(66) -> a.test:443 [policy:- engine:ssrf] [reason:DNS resolution failed]',
    '[1.2] [sandbox] [OCSF ] [ocsf] HTTP:POST [MED] DENIED POST http://api.example.com:443/v1/x?token=t [policy:p engine:l7]',
    '[1.3] [sandbox] [OCSF ] [ocsf] NET:OPEN [MED] DENIED /usr/bin/git -> b.test:22 [reason:transparent_tcp_policy_denied]',
    '[1.4] [sandbox] [OCSF ] [ocsf] HTTP:POST [HIGH] DENIED POST https://c.test/v1 [policy:p engine:credential-binding]',
    '[1.5] [gateway] [OCSF ] [ocsf] API:OTHER [MED] DENIED sandbox:5123-aa from 192.0.2.7:51234',
    '[1.6] [sandbox] [OCSF ] [ocsf] NET:REFUSE [MED] DENIED d.test [reason:policy_dns_ineligible]',
  ]
  expect(readDenials(log.join('\n'))).toEqual([
    { host: 'example.com', port: 443, binary: '/usr/bin/curl' },
    { host: 'api.example.com', port: 443, request: 'POST /v1/x' },
    { host: 'b.test', port: 22, binary: '/usr/bin/git' },
    { host: 'd.test' },
  ])
})

test('nothing that is printed holds a control code, and JSON still means the same', async () => {
  await fc.assert(
    fc.property(
      fc.string({ unit: fc.integer({ min: 0, max: 200 }).map((code) => String.fromCharCode(code)) }),
      (text) => {
        expect(escapeControls(text) + jsonText(text)).not.toMatch(/(?![\n\t])\p{Cc}/u)
        expect(JSON.parse(jsonText(text))).toBe(text)
      },
    ),
    seeded,
  )
})

test.each(['yaml', 'json'])(
  'any value that we set in a %s file reads back unchanged, beside the keys that were there',
  async (format) => {
    const file = { file: 'config', format }
    const tricky = fc.constantFrom(
      'on',
      'No',
      '1e3',
      '0o7',
      '010',
      '1:30',
      '2026-01-01',
      '~',
      '<<',
      '=',
      '',
      ' x',
      'a: b',
      '#',
      '\n',
      '\u0085',
      '\u2028',
    )
    const text = fc.oneof(tricky, fc.string({ unit: 'grapheme' }), anyText)
    const value = fc.oneof(text, fc.integer(), fc.boolean(), fc.constant(null), fc.array(text, { maxLength: 3 }))
    await fc.assert(
      fc.property(text, value, (key, wanted) => {
        const edited = editConfiguration(file, '{ "theirs": [1] }', [{ path: ['ours', key], value: wanted }], [])
        expect(parseConfiguration(file, { is: 'file', text: edited })).toEqual({
          is: 'parsed',
          data: { theirs: [1], ours: { [key]: wanted } },
        })
      }),
      seeded,
    )
  },
)

test('a YAML file keeps its comments, and a key behind an alias changes in one place only', () => {
  const text = '# top\nbase: &base\n  a: 1 # one\ncopy: *base\nmodel: plain\n'
  const set = [
    { path: ['copy', 'b'], value: 'on' },
    { path: ['model', 'default'], value: 'm' },
  ]
  expect(editConfiguration({ file: 'c', format: 'yaml' }, text, set, [])).toBe(
    '# top\nbase: &base\n  a: 1 # one\ncopy:\n  a: 1\n  b: "on"\nmodel:\n  default: m\n',
  )
})

test("a helper's reply with a field missing or of another type is refused whole", async () => {
  const sound = await helperIn().inspect()
  const read = (value) => readReply('inspect', '--', output(`--${JSON.stringify({ value })}--`))
  const typeOf = (value) => (Array.isArray(value) ? 'array' : value === null ? 'null' : typeof value)
  expect(read(sound).isOk()).toBe(true)
  await fc.assert(
    fc.property(
      fc.constantFrom(...Object.keys(sound)),
      fc.option(fc.jsonValue(), { nil: undefined }),
      (field, value) => {
        fc.pre(typeOf(value) !== typeOf(sound[field]))
        expect(read({ ...sound, [field]: value }).isErr()).toBe(true)
      },
    ),
    seeded,
  )
})

test("any text in an MCP server's settings reaches the agent's configuration unchanged", () =>
  fc.assert(
    fc.property(fc.oneof(anyText, fc.constantFrom('$(id)', '`id`', "'; id #", '{{port}}', 'on')), async (text) => {
      const tool = { command: 'x', args: [text], env: { A: text } }
      const web = { url: 'https://a.test', headers: { B: text } }
      const host = await settledHost({ a: { mcpServers: { tool, web } } })
      expect(parse(host.files('a').get('config.yaml'), { version: '1.1' }).mcp_servers).toEqual({ tool, web })
    }),
    { seed: 1, numRuns: 40 },
  ))
