import { chmodSync, existsSync, readFileSync, writeFileSync } from 'node:fs'
import { join, relative } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { describe, expect, test } from 'vitest'
import { stringify } from 'yaml'
import { doubtAbout } from '../../controller/secrets/doubt.ts'
import { SecretMemory } from '../../controller/secrets/memory.ts'
import { secretReader } from '../../controller/secrets/reader.ts'
import { readWebhook } from '../../controller/secrets/webhook.ts'
import { loadSpecs } from '../../controller/sources/specs/load.ts'
import { folderWith } from '../support/folder.ts'
import { echo, host } from '../support/project.ts'
import { ageKey, HAS_SOPS } from '../support/sops.ts'
import { until } from '../support/until.ts'

const { PATH } = process.env
const outcome = (result) =>
  result.match(
    (value) => value,
    ({ severity, code, message }) => `${severity} ${code}: ${message}`,
  )
const read = (from, folder, env = { PATH }, options?) => outcome(secretReader(env, options).read(from, folder))
const sh = (script) => ({ fromCommand: ['sh', '-c', script] })
const runsIn = (folder) => readFileSync(join(folder, 'runs'), 'utf8').length
const asSaved = (text) => [text, `\uFEFF${text.replaceAll('\n', '\r\n')}`, Buffer.from(`\uFEFF${text}`, 'utf16le')]

describe('fromFile with a key', () => {
  test.each([
    ['A=1\nK=hush\n', 'K', 'hush'],
    ['# note: here\nset -a\nexport K = hush # why\n', 'K', 'hush'],
    ['K=hu#sh==\n', 'K', 'hu#sh=='],
    ['K="hu #\\"sh\\n$B" # why\n', 'K', 'hu #"sh\n$B'],
    ["K='hu\\nsh'\n", 'K', 'hu\\nsh'],
    ['K="-----BEGIN\nB=x\n-----END"\n', 'K', '-----BEGIN\nB=x\n-----END'],
    ['K=old\n#K=no\nK=hush', 'K', 'hush'],
    ['---\nmodels:\n  open: hush\n', 'models.open', 'hush'],
    ['k: |\n  A=1\n  B=2\n', 'k', 'A=1\nB=2'],
    ['a.b:\n  c.d: [x, hush]\na: {}\n', 'a.b.c.d.1', 'hush'],
    ['k: 007\n', 'k', '007'],
    ['{\n\t"a": { "id": 1234567890123456789 }\n}\n', 'a.id', '1234567890123456789'],
    ['{"k":"hu\\u003csh"}', 'k', 'hu<sh'],
  ])('%j at %s is %j, however the file was saved', async (text, key, value) => {
    for (const f of asSaved(text)) expect(await read({ fromFile: 'f', key }, folderWith({ f }))).toBe(value)
  })

  test.each([
    ['A=hush\n', 'K', 'the file has no entry "K"'],
    ['a: hush\n', 'constructor', 'the file has no entry "constructor"'],
    ['K=\nA=hush\n', 'K', 'the entry "K" is empty'],
    ['k: { a: hush }\n', 'k', 'the entry "k" is a mapping or a list, not a value'],
    ['A=1\nK="hush\n', 'K', 'the quotes in line 2 do not enclose its value'],
    ['a: 1\nk: "hush\\q"\n', 'k', 'line 2 is not valid YAML or JSON'],
    ['k: !hush more\n', 'k', 'line 1 is not valid YAML or JSON'],
    ['k: hush\nk: hush\n', 'k', 'line 2 is not valid YAML or JSON'],
    ['k: "hu\\0sh"\n', 'k', 'the value holds a NUL'],
    ['K=ENC[x]\nsops_mac=x\n', 'K', 'sops has encrypted the file'],
  ])('%j at %s fails, and is not quoted', async (f, key, cause) => {
    expect(await read({ fromFile: 'f', key }, folderWith({ f }))).toBe(
      `error secret.failed: could not read the secret fromFile: f, key: ${key}: ${cause}`,
    )
  })

  test('a file that is not here is a warning', async () => {
    expect(await read({ fromFile: 'f', key: 'K' }, folderWith())).toMatch(
      /^warning secret.unreadable: .*does not exist/,
    )
  })
})

describe('fromCommand', () => {
  test("runs once, in the spec's folder, and its arguments meet no shell", async () => {
    const folder = folderWith({ get: '#!/bin/sh\nprintf x >>runs; echo "$1$FROM"' })
    chmodSync(join(folder, 'get'), 0o700)
    const reader = secretReader({ PATH, FROM: '!' })
    const again = () => outcome(reader.read({ fromCommand: ['./get', '$HOME; *'] }, folder))
    expect([...(await Promise.all([again(), again()])), await again()]).toEqual(Array(3).fill('$HOME; *!'))
    expect(runsIn(folder)).toBe(1)
  })

  test.each([
    [sh('cat f; cat f >&2; exit 3'), 'sh ended with exit status 3'],
    [sh('cat f; kill -9 $$'), 'sh was killed by SIGKILL'],
    [sh('read answer'), 'sh ended with exit status 1'],
    [sh('echo'), 'the value is empty'],
    [sh('while cat f f f f /dev/zero; do :; done'), 'sh printed more than 1 MiB'],
    [{ fromCommand: ['no-such-manager', 'show'] }, 'no-such-manager is not installed, or not on PATH'],
    [{ fromCommand: ['./f'] }, './f could not be started (EACCES)'],
    [{ fromCommand: [''] }, 'it names no program'],
  ])('%j is named, and what it printed is not', async (from, cause) => {
    const said = await read(from, folderWith({ f: 'hush' }))
    expect(said).toMatch(/^error secret.failed: could not read the secret fromCommand: \[/)
    expect(said).toContain(`]: ${cause}`)
    expect(said).not.toContain('hush')
  })

  const lingering = (n) => sh(`(sleep 1; touch late) & sleep 6${n}`)

  test('that hangs is killed with its children, and those that wait behind it fail at once', async () => {
    const folder = folderWith()
    const reader = secretReader({ PATH }, { timeoutMs: 200 })
    const said = await Promise.all([0, 1, 2, 3, 4].map((n) => outcome(reader.read(lingering(n), folder))))
    expect(said.map((each) => each.split(']: ')[1])).toEqual([
      ...Array(4).fill('sh did not finish within 0.2 s'),
      'sh was not run, since it hung on another secret',
    ])
    await sleep(1100)
    expect(existsSync(join(folder, 'late'))).toBe(false)
  })

  test('is stopped with its run', async () => {
    const signal = AbortSignal.timeout(100)
    expect(await read(sh('sleep 60'), '/', { PATH }, { signal })).toMatch(/stopped, since the run was interrupted$/)
  })

  test('may leave an agent running that holds its output open', async () => {
    expect(await read(sh('sleep 5 & echo hush'), '/', { PATH }, { timeoutMs: 4000 })).toBe('hush')
  })

  test('is doubted where it prints notes below the password', () => {
    const values = ['hush\nlogin: me', '-----BEGIN\nQQ==\n-----END']
    expect(values.map((value) => doubtAbout(value, sh('')))).toEqual(['has several lines', undefined])
  })

  test('is run again by a watcher only after a refresh, and the webhook outlasts a failure', async () => {
    const [folder, memory] = [folderWith({ url: 'one' }), new SecretMemory()]
    const alerts = { webhook: { fromCommand: ['cat', join(folder, 'url')] } }
    const webhook = (kept = memory) => readWebhook(secretReader({ PATH }, { memory: kept }), { alerts }, kept)
    const refreshed = (holds) => until(async () => (memory.refresh(), holds(await webhook())))
    expect(await webhook()).toEqual({ url: 'one', isUnreadable: false, problems: [] })
    writeFileSync(join(folder, 'url'), 'two')
    expect((await webhook()).url).toBe('one')
    await refreshed(({ url }) => url === 'two')
    writeFileSync(join(folder, 'url'), '')
    await refreshed(({ problems }) => problems.length > 0)
    expect(await webhook()).toMatchObject({ url: 'two', problems: [{ severity: 'warning', code: 'secret.failed' }] })
    expect(await webhook(new SecretMemory())).toMatchObject({ url: undefined, isUnreadable: true })
  })

  test("in a Host's fields and defaults runs in the Host's folder", async () => {
    const get = { fromCommand: ['cat', 'value'] }
    const root = folderWith({
      'hosts/h.yaml': stringify(host({ alerts: { webhook: get }, defaults: { env: { THEIRS: get } } })),
      'hosts/value': "the Host's",
      'a.yaml': stringify(echo('a', { env: { OWN: get } })),
      value: "the Sandbox's",
    })
    const { problems, host: settings, sandboxes } = await loadSpecs([root])
    const [{ spec, folder }] = sandboxes
    const values = [settings.alerts.webhook, spec.env.THEIRS, spec.env.OWN].map((from) => read(from, folder))
    expect([problems, await Promise.all(values)]).toEqual([[], ["the Host's", "the Host's", "the Sandbox's"]])
  })
})

test.each([
  [{ fromCommand: 'pass show x' }, /must be a list of a program and its arguments/],
  [{ fromCommand: [] }, /fromCommand must not have fewer than 1/],
  [{ fromCommand: ['echo', `ghp_${'a'.repeat(30)}`] }, /^serverKey.fromCommand.1 holds a literal secret$/],
  [{ fromSops: 'f', key: `sk-${'a'.repeat(30)}` }, /^serverKey.key holds a literal secret$/],
  [{ fromSops: 'f' }, /lacks "key"/],
  [{ fromSops: 'f', key: 'K' }, /cannot use f: the file is not .* that sops has encrypted/],
  [{ fromEnv: 'A', key: 'K' }, /unknown key "key"/],
])('the reference %j is refused at its line', async (serverKey, message) => {
  const { problems } = await loadSpecs([folderWith({ 'a.yaml': stringify(echo('a', { serverKey })), f: 'K=hush' })])
  expect(problems).toMatchObject([{ message: expect.stringMatching(message), at: { line: expect.any(Number) } }])
})

describe.skipIf(!HAS_SOPS)('fromSops, with the real sops', () => {
  const age = HAS_SOPS && ageKey()
  const env = { PATH, SOPS_AGE_KEY: age.key, HOME: '/nonexistent' }
  const encrypted = HAS_SOPS && age.encrypt('s.yaml', '# why\nmodels:\n  open: hush\n  shut: other\n')
  const open = { fromSops: 'f', key: 'models.open' }

  test.each([
    ['s.yaml', 'a: &a { id: 1234567890123456789 }\nb: { <<: *a }\n', 'a.id', '1234567890123456789'],
    ['s.json', '{"a":["x","<é>\\n😀"]}', 'a.1', '<é>\n😀'],
    ['s.env', '# why\nexport K="hu sh"\n', 'K', 'hu sh'],
    ['s.env', 'K=one\\ntwo #3\n', 'K', 'one\ntwo #3'],
    ['s.pem', 'whole\nfile\n', 'data', 'whole\nfile'],
  ])('%s with %j, under any name and however it was saved', async (name, text, key, value) => {
    for (const f of asSaved(age.encrypt(name, text)))
      expect(await read({ fromSops: 'f', key }, folderWith({ f }), env)).toBe(value)
  })

  test('decrypts a file once, and a watcher does so again only when it changes', async () => {
    const folder = folderWith({ f: encrypted, key: age.key })
    const counting = { PATH, HOME: folder, SOPS_AGE_KEY_CMD: `sh -c 'cd; printf x >>runs; cat key'` }
    const memory = new SecretMemory()
    const both = () => {
      memory.refresh()
      const reader = secretReader(counting, { memory })
      return Promise.all(['models.open', 'models.shut'].map((key) => outcome(reader.read({ ...open, key }, folder))))
    }
    expect([await both(), await both(), runsIn(folder)]).toEqual([['hush', 'other'], ['hush', 'other'], 1])
    writeFileSync(join(folder, 'f'), age.encrypt('s.yaml', 'models: { open: new, shut: other }'))
    expect([await both(), runsIn(folder)]).toEqual([['new', 'other'], 2])
  })

  test('takes a key file by a relative path', async () => {
    const folder = folderWith({ f: encrypted, key: age.key })
    expect(await read(open, folder, { PATH, SOPS_AGE_KEY_FILE: relative('.', join(folder, 'key')) })).toBe('hush')
  })

  test.each([
    ['no key', { SOPS_AGE_KEY: undefined }, (f) => f, /^warning secret.unreadable: .*sops has no key here/],
    ['no sops', { PATH: '/nonexistent' }, (f) => f, /^warning program.missing: .*sops is not installed/],
    ['a line removed', {}, (f) => f.replace(/.*shut.*\n/, ''), /^error secret.failed: .*changed without sops$/],
    ['a name changed', {}, (f) => f.replace('shut', 'shot'), /^error secret.failed: .*changed without sops$/],
  ])('with %s says so', async (_, change, edit, said) => {
    expect(await read(open, folderWith({ f: edit(encrypted) }), { ...env, ...change })).toMatch(said)
  })

  test('a misspelt key is found without decrypting, in the Host too', async () => {
    const webhook = { fromSops: '../f', key: 'models.opne' }
    const root = folderWith({ 'hosts/h.yaml': stringify(host({ alerts: { webhook } })), f: encrypted })
    expect((await loadSpecs([root])).problems).toMatchObject([
      { code: 'spec.input', next: 'Did you mean "models.open"?', at: { file: join(root, 'hosts/h.yaml'), line: 9 } },
    ])
  })

  test("sops's files are no specs, in a folder or named one by one, and an encrypted spec is reported", async () => {
    const files = {
      'a.yaml': stringify(echo('a')),
      'unused.yaml': age.encrypt('s.yaml', 'kind: Sandbox\nenv: hush\n', '--encrypted-regex', 'env'),
      'unused.json': age.encrypt('s.json', '{"apiVersion":"v1","kind":"Secret"}'),
      '.sops.yaml': `creation_rules:\n  - age: ${age.recipient}\n`,
      'b.yaml': age.encrypt('s.yaml', stringify(echo('b', { env: { K: 'hush' } })), '--encrypted-regex', 'env'),
    }
    const root = folderWith(files)
    for (const paths of [[root], Object.keys(files).map((name) => join(root, name))]) {
      const { sandboxes, problems, nearMisses } = await loadSpecs(paths)
      expect(sandboxes.map(({ name }) => name)).toEqual(['a'])
      expect(problems).toMatchObject([{ code: 'spec.skipped', at: { file: join(root, 'b.yaml') } }])
      expect(nearMisses[0].words).toContain('b')
    }
  })
})
