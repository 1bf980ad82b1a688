import { describe, expect, test } from 'vitest'
import { editConfiguration, entriesOf, parseConfiguration } from '../../controller/config/edit.ts'

const yaml = { file: 'config.yaml', format: 'yaml' }
const json = { file: 'config.json', format: 'json' }
/** Keys are dotted paths, and undefined removes one. */
function edit(file, text, changes) {
  const entries = Object.entries(changes).map(([key, value]) => ({ path: key.split('.'), value }))
  const removed = entries.filter(({ value }) => value === undefined).map(({ path }) => path)
  return editConfiguration(
    file,
    text,
    entries.filter(({ value }) => value !== undefined),
    removed,
  )
}

describe('an edit of YAML', () => {
  test.each(['.', '1234567890123456789', '1e-07', '1.0e-07', '0644', '1_000', "'on'", 'Yes', '2026-01-01', '!!str 1'])(
    'leaves their %s as it is',
    (value) =>
      expect(edit(yaml, `theirs:   ${value}\n`, { ours: 'edited' })).toBe(`theirs:   ${value}\nours: edited\n`),
  )

  test.each([
    ['a comment after the value', 'a:   1   # one\nb: 2\n', { a: 'x' }, 'a:   x   # one\nb: 2\n'],
    [
      'CRLF and a BOM',
      '\uFEFFa:\r\n    b: 1\r\n',
      { 'a.c.d': 2 },
      '\uFEFFa:\r\n    b: 1\r\n    c:\r\n        d: 2\r\n',
    ],
    ['no last line end', 'a: 1', { b: 2 }, 'a: 1\nb: 2'],
    ['only comments', '# none\n', { 'a.b': [1, { c: 2 }] }, '# none\na:\n  b:\n    - 1\n    - c: 2\n'],
    ['document markers', '---\na: 1\n...\n', { b: 2 }, '---\na: 1\nb: 2\n...\n'],
    ['a key with nothing below', 'a: # why\n  # b: 0\nc: 1\n', { 'a.b': 1 }, 'a: # why\n  b: 1\n  # b: 0\nc: 1\n'],
    ['a list that is not indented', 'a:\n- 1\n- 2\n# c\nc: 1\n', { a: 'x' }, 'a: x\n# c\nc: 1\n'],
    [
      'flow style',
      'a: { b: 1.0,  c: [1] } # x\n',
      { 'a.c': [2], 'a.d': 'p:q' },
      'a: { b: 1.0,  c: [2], d: "p:q" } # x\n',
    ],
    [
      'a brace in the first column',
      'a:\n  b: {\n    c: 1\n}\n',
      { 'a.b.d': 2 },
      'a:\n  b: {\n    c: 1,\n    d: 2\n}\n',
    ],
    ['a block of text', 'a: |+\n  x\n\nb: >\n  y\n', { b: 1, c: 2 }, 'a: |+\n  x\n\nb: 1\nc: 2\n'],
    ['a block of text that ends the file', 'a: |\n  x', { b: 1 }, 'b: 1\na: |\n  x'],
    ['a key that comes twice', 'a: 1\nb: 1\na: 2\nb: 2\n', { a: 3, b: undefined }, 'a: 1\na: 3\n'],
    ['a number as a key', '1234567890123456789: a\n', { '1234567890123456789': 'b' }, '1234567890123456789: b\n'],
    ['a removal', 'a:\n  # why\n  b: 1 # one\n\nc: 2\n', { 'a.b': undefined }, '# why\n# one\n\nc: 2\n'],
    ['a value that is right already', 'a: 0x10\nb: "x"\n', { a: 16, b: 'x', c: 1e-7 }, 'a: 0x10\nb: "x"\nc: 1.0e-7\n'],
    ['text that Python would take for a number', 'a: 1e-7\n', { a: 1e-7 }, 'a: 1.0e-7\n'],
    ['an anchor', 'a: &a\n  1: 1.10\n  b: 1\nc: *a\n', { 'a.b': 2 }, 'a: &a\n  1: 1.10\n  b: 2\nc: {1: 1.10, b: 1}\n'],
    ['a merge key', 'a: &a {b: 1}\nc:\n  <<: *a\n', { 'c.b': 2 }, 'a: &a {b: 1}\nc:\n  <<: *a\n  b: 2\n'],
    [
      'a key that hid a merged one',
      'a: &a {b: 1}\nc: {<<: *a, b: 2, d: 3}\n',
      { 'c.b': undefined },
      'a: &a {b: 1}\nc: {<<: *a, d: 3}\n',
    ],
  ])('with %s', (_, text, changes, expected) => expect(edit(yaml, text, changes)).toBe(expected))

  test('is refused where it would change their text', () =>
    expect(edit(yaml, 'a: |+\n  x\nb: 1\n\nc: 2\n', { b: undefined })).toBeUndefined())

  test('is undone with the spelling that was there', () => {
    const text = 'a: 1.10\nb: [0644, 1234567890123456789]\n'
    const displaced = JSON.parse(JSON.stringify(entriesOf(yaml, text, [['a'], ['b'], ['c']])))
    expect(editConfiguration(yaml, edit(yaml, text, { a: 2, b: [3] }), displaced, [['a'], ['b']])).toBe(text)
  })

  test.each([
    ['two documents', 'a: 1\n---\nb: 2\n'],
    ['a cycle', 'a: &a [*a]\n'],
    [
      'an alias bomb',
      Array.from({ length: 40 }, (_, n) => `a${n}: &a${n} [${n ? `*a${n - 1}, *a${n - 1}` : 1}]\n`).join(''),
    ],
  ])('never starts on %s', (_, text) => expect(parseConfiguration(yaml, { is: 'file', text }).is).toBe('refused'))
})

test.each([
  ['numbers', '{"a": 1234567890123456789, "b": 1.0}', { c: 'x' }, '{"a": 1234567890123456789, "b": 1.0, "c": "x"}'],
  ['tabs and CRLF', '{\r\n\t"a": 1\r\n}', { 'b.c': 2 }, '{\r\n\t"a": 1,\r\n\t"b": {\r\n\t\t"c": 2\r\n\t}\r\n}'],
  [
    'JSON5',
    "// top\n{\n  a: 'x', // one\n  b: .5,\n}\n",
    { a: 1, c: 2 },
    '// top\n{\n  a: 1, // one\n  b: .5,\n  "c": 2,\n}\n',
  ],
  ['a comment after the last key', '{\n  a: 1 // one\n}', { b: 2 }, '{\n  a: 1, // one\n  "b": 2\n}'],
  ['a removal of the last key', '{\n  "a": 1,\n  "b": {"c": 2}\n}\n', { 'b.c': undefined }, '{\n  "a": 1\n}\n'],
  ['a removal of the first key', '{ "a": 1, "b": 2 }', { a: undefined }, '{ "b": 2 }'],
  ['no file', '', { 'a.b': [1] }, '{\n  "a": {\n    "b": [\n      1\n    ]\n  }\n}\n'],
])('an edit of JSON with %s', (_, text, changes, expected) => expect(edit(json, text, changes)).toBe(expected))
