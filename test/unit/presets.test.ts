import { basename, join } from 'node:path'
import * as fc from 'fast-check'
import { describe, expect, onTestFinished, test } from 'vitest'
import { stringify } from 'yaml'
import { authorize } from '../../controller/sources/git/trust.ts'
import { loadSpecs } from '../../controller/sources/specs/load.ts'
import { presetHosts } from '../../reconcilers/compare/policy.ts'
import { revisionOf } from '../../reconcilers/model/desired.ts'
import { buildDesired } from '../../reconcilers/spec/build-desired.ts'
import { checkPolicy } from '../../reconcilers/spec/check-policy.ts'
import { presetAdmitting } from '../../reconcilers/spec/presets/admitting.ts'
import { SERVICES } from '../../reconcilers/spec/presets/built-in/index.ts'
import { checkPresets } from '../../reconcilers/spec/presets/check.ts'
import { load as loaded, settledHost } from '../model/host.ts'
import { findClash } from '../stand-in/endpoints.js'
import { folderWith } from '../support/folder.ts'
import { agent, echo, host, sandbox } from '../support/project.ts'

const place = { runtime: 'openshell', gateway: 'lab', workspace: 'default' }
const desiredOf = (declared) => buildDesired(declared, { place, secret: () => ({ reference: 'r', digest: 'd' }) })
const said = ({ problems }) =>
  problems.map(({ at, severity, message, next }) => `${basename(at.file)}:${at.line} ${severity}: ${message}. ${next}`)
const token = (hosts, more = {}) => ({ credentials: { TOKEN: { fromEnv: 'KEY_A', hosts, ...more } } })
const READS = { protocol: 'rest', enforcement: 'enforce', rules: [{ allow: { method: 'GET', path: '/**' } }] }
const rules = (endpoint, more = {}) => ({
  network_policies: { wiki: { name: 'wiki', endpoints: [{ host: 'wiki.test', port: 443, ...endpoint }], ...more } },
})
const wiki = (endpoint = READS, more = {}) =>
  stringify({ preset: { name: 'wiki', description: 'A wiki' }, ...rules(endpoint, more) })
const withFile = (text, { network, ...spec } = {}) =>
  loadSpecs([
    folderWith({
      'a.yaml': stringify(echo('a', { network: { presets: ['wiki.yaml'], ...network }, ...spec })),
      'wiki.yaml': text,
    }),
  ])

/** What the stand-in's gateway, which joins the policy with the credentials' profiles, holds against them. */
function refusalOf({ policy, credentials }) {
  const stored = Object.fromEntries(
    credentials.flatMap(({ provider, variable, endpoints }) => [
      [`/providers/${provider}`, { name: provider, type: provider, credentials: { [variable]: '' } }],
      [`/profiles/${provider}`, { endpoints }],
    ]),
  )
  const world = { settings: {}, modern: true, scope: '', state: { read: (path) => stored[path] } }
  return findClash(world, { policy, attached: credentials.map(({ provider }) => provider) })
}

describe('built-in presets', () => {
  test('make one valid policy together', () => {
    const declared = loaded('a', { network: { presets: Object.keys(SERVICES) } })
    const desired = desiredOf(declared)
    expect([[...checkPresets(declared)], checkPolicy(desired.policy), refusalOf(desired)]).toEqual([[], [], undefined])
  })

  test('in another order, or named twice, are the same revision', () => {
    const revision = (presets) => revisionOf(desiredOf(loaded('a', { network: { presets } })))
    expect(revision(['jira', 'github', 'jira'])).toBe(revision(['github', 'jira']))
  })

  test('show their hosts in the plan, of a new sandbox and of a running one', async () => {
    const opened = {
      what: 'login.microsoftonline.com:443',
      after: 'allowed by preset outlook (GET, HEAD, some POST)',
    }
    const model = await settledHost({ a: {} })
    model.specs = { a: { network: { presets: ['outlook'] } }, b: { network: { presets: ['outlook'] } } }
    const { steps } = await model.plan()
    const showing = steps.filter(({ changes = [] }) =>
      changes.some((c) => c.what === opened.what && c.after === opened.after),
    )
    expect(showing.map((step) => `${step.sandbox} ${step.kind}`)).toEqual(['a policy.set', 'b sandbox.create'])
  })

  test('restart no agent when a later release changes one, even on a host with a credential', async () => {
    const { github } = SERVICES
    onTestFinished(() => void (SERVICES.github = github))
    const model = await settledHost({ a: { network: { presets: ['github'] }, ...token(['api.github.com']) } })
    SERVICES.github = { hosts: { 'api.github.com': ['POST /graphql'], 'new.example.com': ['GET /**'] } }
    const { steps, problems } = await model.reconcile()
    expect(problems).toEqual([])
    expect(steps.map(({ kind }) => kind).filter((kind) => !kind.startsWith('spec.'))).toEqual(['policy.set'])
  })

  test('an unknown name is an error at its line', async () => {
    const specs = await loadSpecs([
      folderWith({ 'a.yaml': stringify(echo('a', { network: { presets: ['jira', 'githbu'] } })) }),
    ])
    expect(said(specs)).toEqual([
      expect.stringMatching(/^a.yaml:10 error: there is no preset "githbu". Did you mean "github"/),
    ])
  })

  test('need an agent that lists its programs', async () => {
    const processes = { api: { command: ['serve'], range: '9000-9010', health: '/' } }
    const specs = await loadSpecs([
      folderWith({
        'mine.yaml': stringify(agent('mine', { home: '/sandbox/.mine', image: 'mine:1', processes })),
        'a.yaml': stringify(sandbox('a', { agent: 'mine', network: { presets: ['weather'] } })),
      }),
    ])
    expect(said(specs)).toEqual([
      expect.stringMatching(/error: agent mine lists no binaries, which the preset weather/),
    ])
  })

  test.each([
    [{ host: 'api.github.com', binary: '/usr/bin/curl' }, 'github'],
    [{ host: 'github.com', binary: '/usr/bin/git' }, 'github'],
    [{ host: 'github.com', request: 'POST /me/site.git/git-upload-pack' }, 'github'],
    [{ host: 'github.com', request: 'POST /me/site.git/git-receive-pack' }, 'github-write'],
    [{ host: 'github.com', request: 'POST /session' }, undefined],
    [{ host: 'github.com', binary: '/usr/bin/wget' }, undefined],
    [{ host: 'github.com', port: 22 }, undefined],
    [{ host: 'acme.atlassian.net', request: 'POST /rest/api/3/search/jql' }, 'jira'],
    [{ host: 'acme.atlassian.net', request: 'POST /rest/api/3/issue' }, 'jira-write'],
    [{ host: 'a.b.atlassian.net' }, undefined],
    [{ host: 'imap.gmail.com', port: 993 }, 'gmail-imap'],
    [{ host: 'example.com' }, undefined],
  ])('the narrowest that admits %j is %s', (denial, preset) =>
    expect(presetAdmitting({ port: 443, ...denial }, ['/usr/bin/curl'])).toBe(preset),
  )
})

describe('a preset in a file', () => {
  const ruleOf = ({ sandboxes }) => desiredOf(sandboxes[0]).policy.network_policies.sandkeeper_preset_0_wiki

  test("keeps its programs, or gets the agent's, and loses the tls setting that 0.1 refuses", async () => {
    const own = await withFile(wiki(READS, { binaries: [{ path: '/usr/bin/git' }] }))
    expect(ruleOf(own).binaries).toEqual([{ path: '/usr/bin/git' }])
    const early = await withFile(`\uFEFF${wiki({ ...READS, tls: 'terminate' }).replaceAll('\n', '\r\n')}`)
    expect([said(early), ruleOf(early)]).toEqual([
      [],
      {
        endpoints: [{ host: 'wiki.test', port: 443, ...READS }],
        binaries: [{ path: '/usr/local/bin/node' }, { path: '/usr/bin/node' }],
      },
    ])
    expect(early.sandboxes[0].inputs.map((file) => basename(file))).toEqual(['a.yaml', 'wiki.yaml'])
  })

  test.each([
    ['a wrong value', wiki({ access: 'all' }), /^wiki.yaml:10 error: .*access must be/],
    [
      'an endpoint that OpenShell refuses',
      wiki({ protocol: 'rest' }),
      /^wiki.yaml:8 error: protocol rest needs access/,
    ],
    ['more than network rules', `${wiki()}landlock: {}\n`, /^wiki.yaml:\d+ error: .*landlock/],
    ['broken YAML', 'preset: [\n', /^wiki.yaml:\d error/],
    ['nothing', '', /^a.yaml:9 error: cannot use wiki.yaml/],
  ])('with %s is an error', async (_, text, message) =>
    expect(said(await withFile(text))).toEqual([expect.stringMatching(message)]),
  )

  test("in a Host's defaults is relative to the Host", async () => {
    const specs = await loadSpecs([
      folderWith({
        'host.yaml': stringify(host({ defaults: { network: { presets: ['weather', 'wiki.yaml'] } } })),
        'wiki.yaml': wiki(),
        'team/a.yaml': stringify(echo('a')),
      }),
    ])
    expect(said(specs)).toEqual([])
    expect(Object.keys(presetHosts(desiredOf(specs.sandboxes[0]).policy))).toEqual(
      expect.arrayContaining(['api.weather.gov:443', 'wiki.test:443']),
    )
  })

  test('outside a pulled repository needs --allow files', async () => {
    const spec = { network: { presets: ['github', 'in.yaml', '../out.yaml'] } }
    const folder = folderWith({ 'repo/a.yaml': stringify(echo('a', spec)), 'repo/in.yaml': wiki(), 'out.yaml': wiki() })
    const root = join(folder, 'repo')
    const pull = (words) => loadSpecs([root], { vet: (found) => authorize(found, root, words) })
    expect(said(await pull([]))).toEqual([expect.stringMatching(/^a.yaml:11 error: .*\.\.\/out.yaml.*--allow files/)])
    expect(said(await pull(['files']))).toEqual([])
  })
})

describe('beside another rule for its host, a preset', () => {
  const binaries = [{ path: '/usr/bin/curl' }]

  test('leaves a host under network.allow wholly open', () => {
    const { policy } = desiredOf(loaded('a', { network: { presets: ['github'], allow: ['api.github.com'] } }))
    const [, rule] = Object.entries(policy.network_policies).find(([name]) => name.startsWith('sandkeeper_allow'))
    expect(rule.endpoints).toMatchObject([{ host: 'api.github.com', protocol: 'rest', access: 'full' }])
  })

  test.each([
    ['takes on body rewriting', READS, token(['wiki.test'], { placement: 'body' }), undefined],
    ['is inspected for a credential', { access: 'full' }, token(['wiki.test']), undefined],
    [
      'takes on encoded slashes',
      READS,
      {
        network: {
          allow: [
            { host: '*.wiki.test', allowEncodedSlash: true },
            { host: 'wiki.test', allowEncodedSlash: true },
          ],
        },
      },
      undefined,
    ],
    [
      'says which of its settings is lost',
      { ...READS, request_body_credential_rewrite: true },
      token(['wiki.test']),
      /^a.yaml:9 warning: request_body_credential_rewrite of the preset wiki has no effect on wiki.test:443.*placement: body/,
    ],
    [
      'never stops enforcing its rules',
      READS,
      { policy: rules({ protocol: 'rest', access: 'full' }, { binaries }) },
      /^a.yaml:9 error: the preset wiki and the rule wiki both cover wiki.test:443 and differ in enforcement/,
    ],
    [
      'for every host is refused before OpenShell would',
      { host: undefined, allowed_ips: ['192.0.2.0/24'] },
      token(['wiki.test']),
      /error: the preset wiki and the rule sandkeeper_credential_TOKEN both cover any host:443 and differ in allowed_ips/,
    ],
  ])('%s', async (_, endpoint, spec, message) => {
    const specs = await withFile(wiki(endpoint), spec)
    expect(said(specs)).toEqual(message ? [expect.stringMatching(message)] : [])
    expect(refusalOf(desiredOf(specs.sandboxes[0])) !== undefined).toBe(String(message).includes('error'))
  })

  test('is refused or agrees, and changes no credential', async () => {
    const hosts = fc.constantFrom('a.wiki.test', 'b.wiki.test', '*.wiki.test')
    const endpoint = fc
      .tuple(
        hosts,
        fc.constantFrom(
          {},
          READS,
          { ...READS, enforcement: 'audit' },
          { tls: 'skip' },
          { protocol: 'websocket', access: 'full' },
        ),
        fc.constantFrom(
          {},
          { allow_encoded_slash: true },
          { request_body_credential_rewrite: true },
          { allowed_ips: ['10.0.0.0/8'] },
        ),
      )
      .map(([name, kind, settings]) => ({ host: name, port: 443, ...kind, ...settings }))
    const allow = fc.array(
      fc.record({ host: hosts, allowEncodedSlash: fc.boolean(), access: fc.constantFrom(undefined, 'read-only') }),
      { maxLength: 2 },
    )
    const secret = fc.option(
      fc.tuple(hosts, fc.constantFrom('bearer', 'body')).map(([name, placement]) => token([name], { placement })),
    )
    let joined = 0
    const property = fc.property(
      fc.array(endpoint, { minLength: 1, maxLength: 3 }),
      allow,
      secret,
      (endpoints, allow, secret) => {
        const without = desiredOf(loaded('a', { network: { allow }, ...secret }))
        const declared = {
          ...loaded('a', { network: { allow, presets: ['wiki.yaml'] }, ...secret }),
          presetFiles: { 'wiki.yaml': { name: 'wiki', rules: [{ endpoints, binaries: [], forAgent: true }] } },
        }
        expect(desiredOf(declared).credentials).toEqual(without.credentials)
        if (refusalOf(without) || [...checkPresets(declared)].some(({ severity }) => !severity)) return
        expect(refusalOf(desiredOf(declared))).toBeUndefined()
        joined += 1
      },
    )
    await fc.assert(property, { seed: 1, numRuns: 300 })
    expect(joined).toBeGreaterThan(90)
  })
})
