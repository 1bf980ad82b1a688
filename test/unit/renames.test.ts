import { basename } from 'node:path'
import { expect, test } from 'vitest'
import { stringify } from 'yaml'
import { loadSpecs } from '../../controller/sources/specs/load.ts'
import { prunable, removedSandboxes } from '../../controller/sources/specs/removed.ts'
import { blankRecord } from '../../reconcilers/model/record.ts'
import { folderWith } from '../support/folder.ts'
import { echo, host } from '../support/project.ts'

const load = (documents, options?) =>
  loadSpecs([folderWith({ 'all.yaml': documents.map((each) => stringify(each)).join('---\n') })], options)
const renamed = (name, renamedFrom, more = {}) => echo(name, { renamedFrom, ...more })

test.each([
  ['itself', [renamed('b', 'b')], 'all.yaml:7 spec.rename', 'names this sandbox itself'],
  ['a sandbox that is still declared', [renamed('b', 'a'), echo('a')], 'all.yaml:7 spec.rename', 'still declares'],
  ['what another spec names too', [renamed('b', 'a'), renamed('c', 'a')], 'all.yaml:15 spec.rename', 'b is also'],
  ['a path', [renamed('b', '../a')], 'all.yaml:7 spec.invalid', 'lower-case letters'],
  [
    "anything in a Host's defaults",
    [host({ defaults: { renamedFrom: 'a' } })],
    'all.yaml:7 spec.unknown-key',
    'renamedFrom',
  ],
])('renamedFrom cannot name %s', async (_, documents, where, words) => {
  const { problems } = await load(documents)
  expect(problems.map(({ at, code, message }) => [`${basename(at.file)}:${at.line} ${code}`, message])).toEqual([
    [where, expect.stringContaining(words)],
  ])
})

test.each([
  ['a rename that is due', [renamed('b', 'a')], { a: 'echo' }, [], []],
  ['a rename that is done', [renamed('b', 'a')], { b: 'echo' }, [], []],
  ['a new name alone', [echo('b')], { a: 'echo' }, ['a spec.removed', 'b rename.suggested'], ['a']],
  ['a new sandbox of another agent', [echo('b')], { a: 'hermes' }, ['a spec.removed'], ['a']],
  ['a misspelt old name', [renamed('b', 'aa')], { a: 'echo' }, ['a spec.removed', 'b rename.suggested'], ['a']],
  ['a name that this host lacks', [renamed('b', 'a')], {}, ['b rename.unknown'], []],
  ['both names in use', [renamed('b', 'a')], { a: 'echo', b: 'echo' }, ['b rename.exists'], []],
  [
    'a rename on the way to another host',
    [host({}, 'here'), host({}, 'there'), renamed('b', 'a', { host: 'there' })],
    { a: 'echo' },
    [],
    [],
  ],
])('what is said, and what --prune takes, with %s', async (_, documents, agents, said, pruned) => {
  const specs = await load(documents, documents.length > 1 ? { host: 'here' } : {})
  const { source } = specs.sandboxes[0] ?? specs.elsewhere[0]
  const records = new Map(
    Object.entries(agents).map(([name, agent]) => [
      name,
      { ...blankRecord({}), source, sandbox: { shape: { agent } } },
    ]),
  )
  const removed = removedSandboxes(specs, records)
  expect([removed.map(({ sandbox, code }) => `${sandbox} ${code}`), prunable(specs, removed, records).value]).toEqual([
    said,
    pruned,
  ])
})
