import { hostname } from 'node:os'
import { basename } from 'node:path'
import { expect, test } from 'vitest'
import { stringify } from 'yaml'
import { loadSpecs } from '../../controller/sources/specs/load.ts'
import { folderWith } from '../support/folder.ts'
import { echo, host, sandbox } from '../support/project.ts'

const yaml = (...documents) => documents.map((each) => stringify(each)).join('---\n')
const load = (files, options?) => loadSpecs([folderWith(files)], options)
const said = ({ problems }) => problems.map(({ at, code }) => (at ? `${basename(at.file)}:${at.line} ${code}` : code))

test("defaults merge key by key, a sandbox's own values win, and their paths start at the Host's file", async () => {
  const defaults = {
    agent: 'hermes',
    inference: { baseUrl: 'https://m.test', model: 'big', apiKey: { fromFile: 'keys/model' } },
    env: { TZ: 'UTC', KEY: { fromEnv: 'A' } },
    network: { allow: ['one.test'] },
    files: { 'SOUL.md': { from: 'soul.md' } },
  }
  const own = { inference: { model: 'small' }, env: { KEY: { fromFile: 'b' } }, network: { allow: ['two.test'] } }
  const { problems, sandboxes } = await load({
    'hosts/h.yaml': yaml(host({ defaults })),
    'hosts/soul.md': 'calm',
    'team/a.yaml': yaml(sandbox('a', own)),
  })
  expect([problems, sandboxes[0].spec]).toEqual([
    [],
    {
      agent: 'hermes',
      inference: { baseUrl: 'https://m.test', model: 'small', apiKey: { fromFile: '../hosts/keys/model' } },
      env: { TZ: 'UTC', KEY: { fromFile: 'b' } },
      network: { allow: ['two.test'] },
      files: { 'SOUL.md': { from: '../hosts/soul.md' } },
    },
  ])
})

test.each([
  [[host({ defaults: { prots: {} } })], { agent: 'echo' }, ['h.yaml:7 spec.unknown-key']],
  [[host({ defaults: { files: { x: { from: 'gone' } } } })], { agent: 'echo' }, ['h.yaml:9 spec.input']],
  [[host({ defaults: { inference: { model: 'm' } } })], { agent: 'echo' }, ['h.yaml:7 spec.missing-key']],
  [[host({}, 'one'), host({}, 'two')], { agent: 'echo' }, ['a.yaml:5 spec.no-host']],
  [[host({}, 'one')], { agent: 'echo', host: 'onw' }, ['a.yaml:7 spec.unknown-host']],
  [[host({}, 'one'), host({}, 'one')], { agent: 'echo', host: 'one' }, ['h.yaml:10 spec.duplicate']],
  [
    [host({ defaults: { env: { A: 'b' } } })],
    { agent: 'echo', adopt: true, replace: 'auto' },
    ['a.yaml:8 adopt.ignored'],
  ],
])('a fault is reported in the file that has it (%#)', async (hosts, spec, expected) => {
  expect(
    said(await load({ 'h.yaml': yaml(...hosts), 'a.yaml': yaml(sandbox('a', spec)) }, { everyHost: true })),
  ).toEqual(expected)
})

test("the machine's name chooses the Host, pins may repeat across hosts, and other hosts' files are not read", async () => {
  const here = hostname().split('.')[0]
  const pinned = { ports: { api: 18600 } }
  const far = echo('b', { ...pinned, host: 'far', files: { x: { from: '/only/there' } } })
  const files = { 'all.yaml': yaml(host({}, here), host({}, 'far'), echo('a', { ...pinned, host: here }), far) }
  expect(await load(files)).toMatchObject({
    problems: [],
    sandboxes: [{ name: 'a' }],
    elsewhere: [{ name: 'b', host: 'far' }],
  })
  expect((await load(files, { host: 'fra' })).problems).toMatchObject([
    { code: 'host.unknown', next: 'Did you mean "far"?' },
  ])
})
