// A configuration in YAML, read as PyYAML reads it.
import type { Scalar } from 'yaml'
import { spellingOf, verbatim } from '../../reconcilers/model/verbatim.ts'
import { DataReader, type Reading } from '../util/yaml/data.ts'
import { parseYaml } from '../util/yaml/documents.ts'
import { jsonScalar, readYaml11 } from './scalars.ts'
import { lineEndOf, type Source } from './source.ts'
import { editYaml } from './yaml-edit.ts'
import { inheritKeySpellings, noteKeySpelling } from './yaml-render.ts'

function valueOf({ source = '', type, tag }: Scalar): unknown {
  if (tag && tag !== '!' && tag !== 'tag:yaml.org,2002:str') return verbatim(`!<${tag}> ${jsonScalar(source)}`)
  return type === 'PLAIN' && !tag ? readYaml11(source) : source
}

function keyOf(scalar: Scalar): string {
  const value = valueOf(scalar)
  return spellingOf(value) ?? String(value)
}

function writtenOf(scalar: Scalar): unknown {
  const value = valueOf(scalar)
  return scalar.tag || !scalar.source || value === scalar.source ? value : verbatim(scalar.source)
}

/** The agent writes this file, and it is read on every pass. Without aliases it cannot hold so many values. */
const AS_READ: Reading = { value: valueOf, key: keyOf, maxValues: 250_000 }

const AS_WRITTEN: Reading = {
  ...AS_READ,
  value: writtenOf,
  onMerge: inheritKeySpellings,
  onKey: (key, node, mapping) => noteKeySpelling(mapping, key, writtenOf(node as Scalar)),
}

/** Throws where the text is not one YAML document. */
export function yamlSource(text: string): Source {
  const [document, another] = parseYaml(text, { schema: 'failsafe', keepSourceTokens: true })
  if (another || document?.errors[0]) throw new Error('invalid YAML')
  const root = document?.contents ?? null
  const written = new DataReader(AS_WRITTEN)
  return {
    data: new DataReader(AS_READ).read(root),
    written: () => written.read(root),
    edit(before, after) {
      const eol = lineEndOf(text)
      if (text === '' || text.endsWith('\n')) return editYaml(text, root, written, before, after)
      return editYaml(text + eol, root, written, before, after, text.length).replace(/\r?\n$/, '')
    },
  }
}
