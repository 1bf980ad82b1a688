import * as fc from 'fast-check'
import JSON5 from 'json5'
import { describe, expect, test } from 'vitest'
import { editConfiguration, parseConfiguration } from '../../controller/config/edit.ts'
import { readYaml11 } from '../../controller/config/scalars.ts'
import { spellingOf } from '../../reconcilers/model/verbatim.ts'
import { valueAt } from '../../reconcilers/model/values.ts'
import { jsonDocuments, KEYS, yamlDocuments } from '../support/documents.ts'
import { noPyYaml, python } from '../support/python.ts'

const seeded = { seed: Number(process.env.SANDKEEPER_SEED ?? 1), numRuns: Number(process.env.SANDKEEPER_RUNS ?? 300) }
const yaml = { file: 'config.yaml', format: 'yaml' }
const json = { file: 'config.json', format: 'json' }

const text = fc.oneof(
  fc.constantFrom(
    'on',
    'y',
    '1e3',
    '0644',
    '1:30',
    '2026-01-01',
    '~',
    '<<',
    '=',
    '',
    'a: b',
    'a:',
    '#',
    '\n',
    '\u0085',
    '.',
  ),
  fc.string({ unit: 'binary', maxLength: 5 }),
)
const scalar = fc.oneof(text, fc.constantFrom(0, -7, 0.5, 1e-7, 1.5e300, true, false, null))
const value = fc.oneof(
  scalar,
  fc.array(scalar, { maxLength: 2 }),
  fc.dictionary(text, fc.array(scalar, { maxLength: 1 }), { maxKeys: 2 }),
)
const path = fc.array(fc.constantFrom(...KEYS, 'ours'), { minLength: 1, maxLength: 3 })
const edits = fc.record({
  set: fc.array(fc.record({ path, value }), { maxLength: 3 }),
  remove: fc.array(path, { maxLength: 3 }),
})

describe.each([
  ['YAML', yaml, yamlDocuments(false), 'edited'],
  ['JSON', json, jsonDocuments(false), '"edited"'],
  ['JSON5', json, jsonDocuments(true), '"edited"'],
])('in any %s document', (_, file, documents, edited) => {
  test('setting a scalar changes its bytes alone', () =>
    fc.assert(
      fc.property(documents, (document) => {
        for (const path of document.leaves) {
          expect(editConfiguration(file, document.text(), [{ path, value: 'edited' }], [])).toBe(
            document.text(path, edited),
          )
        }
      }),
      seeded,
    ))

  test('a key that comes and goes leaves no trace', () =>
    fc.assert(
      fc.property(documents, fc.nat(), value, (document, pick, value) => {
        const path = [...(document.leaves[pick % document.leaves.length] ?? []).slice(0, -1), 'ours', 'inner']
        const withOurs = editConfiguration(file, document.text(), [{ path, value }], [])
        expect(valueAt(parseConfiguration(file, { is: 'file', text: withOurs }).data, path)).toEqual(value)
        expect(editConfiguration(file, withOurs, [], [path])).toBe(document.text())
      }),
      seeded,
    ))

  test('any edit leaves the text of the other keys, in their order', () =>
    fc.assert(
      fc.property(documents, edits, (document, { set, remove }) => {
        const result = editConfiguration(file, document.text(), set, remove)
        const touched = [...set.map(({ path }) => path), ...remove].map(([key]) => key)
        if (file === json) JSON5.parse(result)
        let from = 0
        for (const [, part] of document.parts().filter(([key]) => !touched.includes(key))) {
          from = result.indexOf(part, from)
          expect(from, part).not.toBe(-1)
        }
      }),
      seeded,
    ))
})

/** Makes the same edit on Python's own reading of each text, and gives the cases whose results differ in a value or a type. */
const JUDGE = `
def copy(data):
    if isinstance(data, dict): return {key: copy(inner) for key, inner in data.items()}
    return data
def named(data, name): return next((key for key in data if str(key) == name), name)
def remove(data, path):
    key = named(data, path[0]) if isinstance(data, dict) else None
    if key is None or key not in data: return False
    if len(path) > 1 and not remove(data[key], path[1:]): return False
    if len(path) == 1 or data[key] == {}: del data[key]
    return True
def shown(data):
    if isinstance(data, dict): return sorted(([str(key), shown(inner)] for key, inner in data.items()), key=repr)
    if isinstance(data, list): return ['list'] + [shown(inner) for inner in data]
    return repr(int(data) if isinstance(data, float) and data == 0 else data)
result = []
for case in given:
    load = yaml.safe_load if case['format'] == 'yaml' else json.loads
    data = copy(load(case['before']))
    for path in case['remove']: remove(data, path)
    for entry in case['set']:
        parent = data
        for name in entry['path'][:-1]:
            key = named(parent, name)
            if not isinstance(parent.get(key), dict): parent[key] = {}
            parent = parent[key]
        parent[named(parent, entry['path'][-1])] = copy(entry['value'])
    try: after = load(case['after']) or {}
    except Exception as error: after = str(error)
    if shown(after) != shown(data): result.append(case)
`

test.skipIf(noPyYaml).each([
  ['YAML', yaml, yamlDocuments(false), true],
  // A removed key can uncover one that a merge key brings.
  ['YAML with anchors', yaml, yamlDocuments(true), false],
  ['JSON', json, jsonDocuments(false), true],
])('Python reads any edited %s as it read the original, but for the edit', async (_, file, documents, removes) => {
  const cases = (await fc.sample(fc.tuple(documents, edits), seeded)).map(([document, { set, remove: paths }]) => {
    const [before, remove] = [document.text(), removes ? paths : []]
    return { format: file.format, before, set, remove, after: editConfiguration(file, before, set, remove) }
  })
  expect(cases.filter(({ before, after }) => after !== before).length).toBeGreaterThan(seeded.numRuns / 2)
  expect(python(JUDGE, cases).slice(0, 2)).toEqual([])
})

test.skipIf(noPyYaml)('an unquoted scalar is read as PyYAML reads it', async () => {
  const piece = fc.constantFrom(
    '0',
    '1',
    '7',
    '9',
    '30',
    '.',
    '_',
    ':',
    '-',
    '+',
    'e',
    'E',
    'x',
    'b',
    'o',
    '1234567890123456789',
  )
  const words = [
    'y',
    'N',
    'yes',
    'Off',
    'oN',
    'Null',
    '~',
    '.inf',
    '-.INF',
    '.nan',
    '2026-01-01',
    '2026-1-1',
    '2026-01-01T10:00:00Z',
  ]
  const sources = [
    ...words,
    ...(await fc.sample(fc.string({ unit: piece, minLength: 1, maxLength: 5 }), { ...seeded, numRuns: 5000 })),
  ]
  const script = `
def read(source):
    try: value = yaml.safe_load('key: ' + source)['key']
    except Exception: return ['refused', None]
    if value is None or isinstance(value, (bool, str)): return ['plain', value]
    if isinstance(value, int): return ['whole', str(value)]
    return ['plain', value] if isinstance(value, float) and abs(value) < float('inf') else ['other', None]
result = [read(source) for source in given]`
  const theirs = python(script, sources)
  for (const [index, source] of sources.entries()) {
    const [[kind, value], ours] = [theirs[index], readYaml11(source)]
    if (kind === 'plain') expect(ours, source).toBe(value)
    if (kind === 'whole') expect(spellingOf(ours) ?? JSON.stringify(ours), source).toBe(value)
    if (kind === 'other') expect(spellingOf(ours), source).toBeDefined()
  }
})
