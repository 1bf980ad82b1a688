import { basename } from 'node:path'
import { expect, test } from 'vitest'
import { stringify } from 'yaml'
import { loadSpecs } from '../../controller/sources/specs/load.ts'
import { folderWith } from '../support/folder.ts'
import { echo, host, sandbox } from '../support/project.ts'

const yaml = (...documents) => documents.map((each) => stringify(each)).join('---\n')
const load = (files, options?) => loadSpecs([folderWith(files)], options)
const said = ({ problems }) =>
  problems.map(({ at, severity, code, next }) => `${basename(at.file)}:${at.line} ${severity} ${code} ${next}`)
const inference = { baseUrl: 'https://m.test', model: 'big', apiKey: { fromEnv: 'KEY' } }

test("an override wins over the Sandbox and the defaults, for that sandbox alone, and its paths start at the Host's file", async () => {
  const defaults = { agent: 'hermes', inference, env: { TZ: 'UTC' }, snapshots: { every: '6h' } }
  const own = { inference: { model: 'own' }, env: { A: '1', B: '2' }, network: { allow: ['one.test', 'two.test'] } }
  const override = {
    inference: { model: 'small' },
    env: { A: null, TZ: null, C: '3' },
    network: { allow: ['three.test'] },
    snapshots: null,
    files: { 'notes.yaml': { from: 'notes.yaml' } },
  }
  const { problems, sandboxes } = await load({
    'hosts/h.yaml': yaml(host({ defaults, overrides: { a: override } })),
    // A file that an override names is no spec, whatever it holds.
    'hosts/notes.yaml': yaml(echo('c')),
    'team/a.yaml': yaml(sandbox('a', own), sandbox('b', own)),
  })
  expect(problems).toEqual([])
  expect(sandboxes.map(({ spec }) => spec)).toEqual([
    {
      agent: 'hermes',
      inference: { ...inference, model: 'small' },
      env: { B: '2', C: '3' },
      network: { allow: ['three.test'] },
      files: { 'notes.yaml': { from: '../hosts/notes.yaml' } },
    },
    { ...defaults, ...own, inference: { ...inference, model: 'own' }, env: { TZ: 'UTC', A: '1', B: '2' } },
  ])
})

test("a Sandbox's key does not go to an override's other provider", async () => {
  const { problems, sandboxes } = await load({
    'h.yaml': yaml(host({ overrides: { a: { inference: { provider: 'ollama', model: 'small' } } } })),
    'a.yaml': yaml(
      sandbox('a', { agent: 'hermes', inference: { provider: 'openai', model: 'big', apiKey: { fromEnv: 'K' } } }),
    ),
  })
  expect(problems.filter(({ severity }) => severity === 'error')).toEqual([])
  expect(sandboxes[0].spec.inference).toEqual({ provider: 'ollama', model: 'small' })
})

const hostWith = (lines) =>
  `apiVersion: sandkeeper/v1\nkind: Host\nmetadata: { name: h }\nspec:\n  overrides:\n${lines}\n`

test.each([
  ['    wirter: { running: false }', 'h.yaml:6 error spec.unknown-sandbox Did you mean "writer"?'],
  ['    writer:\n      runing: false', /^h.yaml:7 error .* Did you mean "running"\?$/],
  ['    writer:\n      host: other', /^h.yaml:7 error /],
  ['    writer:\n      heal:\n        failures: many', /^h.yaml:8 error /],
  ['    writer:\n      env:\n        TX: null', 'h.yaml:8 warning spec.unsets-nothing Did you mean "TZ"?'],
  ['    writer:\n      agent: null', /^[ah].yaml:\d+ error /],
  ['    writer: [a]', /^h.yaml:6 error /],
])('a mistake is reported where it stands: %j', async (lines, expected) => {
  const found = said(await load({ 'h.yaml': hostWith(lines), 'a.yaml': yaml(echo('writer', { env: { TZ: 'UTC' } })) }))
  expect(found).toEqual([expect.stringMatching(typeof expected === 'string' ? expected.replace('?', '\\?') : expected)])
})

test("an override of another Host's sandbox is a warning, so that a move stays one line", async () => {
  const specs = await load(
    {
      'h.yaml': yaml(
        host({ overrides: { a: { running: false } } }, 'one'),
        host({}, 'two'),
        echo('a', { host: 'two' }),
      ),
    },
    { host: 'two' },
  )
  expect(said(specs)).toEqual([expect.stringContaining('warning spec.unused-override Move it to Host two.')])
  expect(specs.sandboxes[0].spec.running).toBeUndefined()
})
