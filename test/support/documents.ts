// Generates configuration files as trees that know their own text, so that a test can say which bytes are whose.
import * as fc from 'fast-check'

const YAML_SCALARS = [
  ...['.', '1234567890123456789', '-1234567890123456789', '1e-07', '1.0e-07', '1.10', '0644', '089', '0x1F', '0b11'],
  ...['1_000', '1:30', '1:30.5', '.5', '-.5', '+1', '1.', '.inf', '.NaN', '~', 'null', 'y', 'n', 'On', 'no', 'TRUE'],
  ...[
    '2026-01-01',
    '2026-01-01 10:00:00',
    '0o7',
    'two words',
    'Grüße',
    'a#b',
    'http://a.test/x',
    "'it''s'",
    '"\\u00e9 # x"',
  ],
  ...['""', '!!str 1', '[]', '{}', '[1.0, "a",b]'],
]
const JSON_SCALARS = [
  '1234567890123456789',
  '1.0',
  '1e-07',
  '-0',
  '1E400',
  'null',
  'true',
  '"\\u00e9 // x"',
  '"}\\""',
  '[ 1.50,{} ]',
  '[]',
  '{}',
]
const JSON5_SCALARS = ["'it\\'s'", '.5', '0x1F', '+1', 'NaN', '[1,/* , */2,]']

export const KEYS = ['a', 'b', 'model', 'x-y', 'two words', '1234567890123456789', 'y', '__proto__']
const choice = fc.nat(11)

function tree(scalars) {
  const mapping = (depth) =>
    fc.record({
      style: choice,
      members: fc.uniqueArray(
        fc.record({
          key: fc.constantFrom(...KEYS),
          style: choice,
          note: choice,
          value: depth > 0 ? fc.oneof(leaf, mapping(depth - 1)) : leaf,
        }),
        { selector: ({ key }) => key, minLength: 1, maxLength: 4 },
      ),
    })
  const leaf = fc.record({ text: fc.constantFrom(...scalars), style: choice })
  return mapping(2)
}

/** Its `text` takes a path whose scalar is to be `next` instead. `parts` gives the text of each top-level key. */
const documentOf = (root, write, { eol, head = '', tail = '' }) => {
  const finish = (text) => text.replaceAll('\n', eol)
  return {
    text: (path?, next?) => finish(head + write(path ? replaced(root, path, next) : root).whole + tail),
    parts: () => write(root).parts.map(([key, text]) => [key, finish(text)]),
    leaves: leavesOf(root),
  }
}

const replaced = (node, [key, ...rest], text) =>
  key === undefined
    ? { ...node, text }
    : {
        ...node,
        members: node.members.map((each) =>
          each.key === key ? { ...each, value: replaced(each.value, rest, text) } : each,
        ),
      }

/** The paths of the scalars that stand on one line. */
const leavesOf = (node) =>
  node.members?.flatMap(({ key, value }) => leavesOf(value).map((path) => [key, ...path])) ??
  (node.style < 7 ? [[]] : [])

const eol = fc.constantFrom('\n', '\n', '\r\n')

export const yamlDocuments = (anchors: boolean) =>
  fc
    .record({
      root: tree(YAML_SCALARS),
      eol,
      step: fc.constantFrom(' ', '  ', '    '),
      head: fc.constantFrom('', '', '# top\n\n', '---\n', '\uFEFF'),
      tail: fc.constantFrom('', '\n', '\n', '\n# end\n\n', '\n...\n'),
    })
    .map(({ root, step, ...frame }) => documentOf(root, (node) => writeYaml(node, step, anchors), frame))

function writeYaml(root, step, withAnchors) {
  const anchors = []
  const keyOf = ({ key, style }) => (/^\d/.test(key) ? key : style === 0 ? `"${key}"` : style === 1 ? `'${key}' ` : key)
  const flow = (node, indent) => {
    if (!node.members) return node.text
    const members = node.members.map((each) => `${keyOf(each)}: ${flow(each.value, indent)}`)
    if (node.style % 3 === 0)
      return `{\n${members.map((each) => `${indent}${step}${each}, # flow\n`).join('')}${indent}}`
    return node.style % 3 === 1 ? `{ ${members.join(', ')} }` : `{${members.join(' ,')}}`
  }
  const member = (each, indent) => {
    const { value, note, style } = each
    const [inner, comment] = [indent + step, note === 0 ? '   # after' : '']
    const head = `${note === 1 ? `${indent}# before\n` : note === 2 ? '# off: 1\n\n' : ''}${indent}${keyOf(each)}:`
    if (withAnchors && style > 8 && anchors.length > 0)
      return `${head} *${anchors[note % anchors.length].name}${comment}`
    const anchor = withAnchors && style > 3 ? `&n${(anchors.made = (anchors.made ?? 0) + 1)}` : ''
    const merged = withAnchors && note > 7 && anchors.findLast(({ isMap }) => isMap)
    const body = value.members
      ? value.style < 4
        ? ` ${flow(value, indent)}${comment}`
        : `${comment}\n${merged ? `${inner}<<: *${merged.name}\n` : ''}${value.members.map((one) => member(one, inner)).join('\n')}`
      : ({
          7: comment,
          8: ` |${comment}\n${inner}text\n\n${inner} # not a comment`,
          9: `${comment}\n${indent}- ${value.text}\n${indent}- k: 1\n${indent}  l:`,
          10: ` folded\n${inner}words${comment}`,
          11: `${comment}\n${inner}${value.text}`,
        }[value.style] ?? `${value.style === 0 ? '    ' : ' '}${value.text}${comment}`)
    if (anchor) anchors.push({ name: anchor.slice(1), isMap: Boolean(value.members) })
    return `${head}${anchor && ` ${anchor}`}${body}`
  }
  const parts = root.members.map((each) => [each.key, member(each, '')])
  return { parts, whole: parts.map(([, text]) => text).join('\n') }
}

export const jsonDocuments = (json5: boolean) =>
  fc
    .record({
      root: tree(json5 ? [...JSON_SCALARS, ...JSON5_SCALARS] : JSON_SCALARS),
      eol,
      step: fc.constantFrom('\t', '  ', '    '),
      head: fc.constantFrom('', '\n', ...(json5 ? ['// { top\n', '\uFEFF'] : [])),
      tail: fc.constantFrom('', '\n'),
    })
    .map(({ root, step, ...frame }) => documentOf(root, (node) => writeJson(node, step, json5), frame))

function writeJson(root, step, json5) {
  const member = ({ key, style, note, value }, indent) => {
    const name = json5 && style < 4 && /^[a-z_]+$/.test(key) ? key : `"${key}"`
    return `${name}${style === 4 ? ' : ' : style === 5 ? ':' : ': '}${json5 && note === 1 ? '/* , */' : ''}${write(value, indent)}`
  }
  const write = ({ members, text, style }, indent) => {
    if (!members) return text
    const comma = (index) => (index < members.length - 1 || (json5 && style % 2 === 0) ? ',' : '')
    if (style < 4)
      return `{${members.map((each, index) => member(each, indent) + comma(index)).join(style ? ' ' : '')}}`
    const line = (each, index) =>
      `${indent}${step}${member(each, indent + step)}${comma(index)}${json5 && each.note === 0 ? ' // after' : ''}\n`
    return `{\n${members.map(line).join('')}${indent}}`
  }
  return {
    whole: write(root, ''),
    parts: root.members.map((each) => [each.key, member(each, root.style < 4 ? '' : step)]),
  }
}
