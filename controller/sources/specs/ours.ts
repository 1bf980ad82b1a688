// Tells our documents from other tools'. What only looks like ours is never skipped in silence.
import { distance } from 'fastest-levenshtein'
import { problem, type Problem, warning } from '../../../reconcilers/model/problem.ts'
import type { Finding } from '../../../reconcilers/spec/valid-spec.ts'
import { textsIn } from '../../../reconcilers/spec/references.ts'
import { API_VERSION, Documents, SandboxSpec } from '../../../reconcilers/spec/schema.ts'
import { isObject, valueAt } from '../../../reconcilers/model/values.ts'
import { type Parsed, parseFile, partOf } from './parse.ts'

export interface NearMiss {
  warning: Problem
  /** No sandbox with one of these names is pruned. */
  words: Set<string>
}

const isNear = (word: string, ours: string): boolean =>
  Math.abs(word.length - ours.length) <= 2 && distance(word.toLowerCase(), ours.toLowerCase()) <= 2

/** Also with a domain around it, as Kubernetes would have it. */
const isOurApi = (value: unknown): boolean =>
  typeof value === 'string' &&
  [value.split('/')[0] ?? '', ...value.split(/\W+/)].some((word) => isNear(word, 'sandkeeper'))

const isKind = (kind: unknown): boolean => typeof kind === 'string' && Object.hasOwn(Documents, kind)

/** Lenient on purpose: a misspelt spec must be an error, not another tool's file. */
function isOurs(data: unknown): boolean {
  if (!isObject(data)) return false
  const { apiVersion, kind } = data
  if (apiVersion === API_VERSION) return true
  const namesUs = ([key, value]: [string, unknown]): boolean =>
    isNear(key, 'apiVersion') ? isOurApi(value) : typeof value === 'string' && /^sandkeeper\/v\d/.test(value)
  return (
    Object.entries(data).some(namesUs) ||
    (isKind(kind) && !(typeof apiVersion === 'string' && apiVersion.includes('/')))
  )
}

const OUR_HEADER = /apiVersion\W{1,8}[\w.-]{0,64}sandkeeper/i

/** A file that does not parse cannot say whose it is. It is another tool's only if it is a template or names one. */
export const isForeign = (text: string): boolean =>
  !/sandkeeper\//i.test(text) && !OUR_HEADER.test(text) && /\{\{|apiVersion|^[ \t]*\/\/|!\w/m.test(text)

/** Its kind is missing, cut short or misspelt, and nothing suggests a Host or an Agent, which other files would need. */
export function isUnfinished({ data }: Parsed): boolean {
  const kind = valueAt(data, ['kind']) ?? ''
  if (typeof kind !== 'string' || isKind(kind)) return false
  if (kind === '') return valueAt(data, ['spec']) === undefined
  return 'Sandbox'.startsWith(kind) || isNear(kind, 'Sandbox')
}

const FIELDS = new Set(
  [Documents.Sandbox, Documents.Sandbox.properties.metadata, SandboxSpec]
    .concat([Documents.Host.properties.spec, Documents.Agent.properties.spec] as never[])
    .flatMap(({ properties }) => Object.keys(properties)),
)

/** Sorts out the documents of one file. The items of a list count as documents. */
export function sortOut(documents: Parsed[]): { ours: Parsed[]; strays: Problem[]; misses: NearMiss[] } {
  const all = documents.flatMap((parsed) =>
    Array.isArray(parsed.data) && parsed.data.some(isOurs)
      ? parsed.data.flatMap((item, index) => (item === null ? [] : partOf(parsed, index, item)))
      : parsed,
  )
  const ours = all.filter(({ data }) => isOurs(data))
  const [strays, misses]: [Problem[], NearMiss[]] = [[], []]
  for (const parsed of all.filter(({ data }) => !isOurs(data))) {
    const { data } = parsed
    const skipped = (message: string, next: string, path: Finding['path'] = []): number =>
      misses.push(
        nearMiss({ ...warning('spec.skipped', message, next), at: parsed.locate(path) }, JSON.stringify(data)),
      )
    const isHeadless = ours.length > 0 && valueAt(data, ['apiVersion']) === undefined
    const keys = isObject(data) ? Object.keys(data) : []
    const inner = headerIn(data)
    if (inner) {
      const next = 'Give each spec a document of its own, with apiVersion, kind, metadata and spec at its top.'
      skipped('this looks like a spec, but is inside something else, so it is skipped', next, inner)
    } else if (isHeadless && keys.length > 0 && keys.every((key) => FIELDS.has(key))) {
      const message = `"${keys[0]}" belongs to no spec, since a new document starts before it`
      strays.push({ ...problem('spec.stray', message, 'Remove the "---" above it.'), at: parsed.locate([]) })
    } else if (isHeadless && !(keys.length > 0 && keys.every((key) => key.startsWith('x-')))) {
      skipped('this document has no apiVersion, so it is skipped', 'If it belongs to the spec above, remove the "---".')
    } else if (/^sandbox$/i.test(String(kindOf(data))) && typeof valueAt(data, ['spec', 'agent']) === 'string') {
      const next = 'If it is a sandkeeper spec, write "apiVersion: sandkeeper/v1" and "kind: Sandbox".'
      skipped("this looks like a Sandbox, but has another tool's apiVersion, so it is skipped", next, ['apiVersion'])
    }
  }
  return { ours, strays, misses }
}

function kindOf(data: unknown): string | undefined {
  const kind = valueAt(data, ['kind'])
  return typeof kind === 'string' ? kind : undefined
}

/** The path of an apiVersion of ours, anywhere in the data. */
function headerIn(data: unknown): string[] | undefined {
  for (const [path, text] of textsIn(data)) {
    if (path.at(-1) === 'apiVersion' ? isOurApi(text) : OUR_HEADER.test(text)) return path
  }
  return undefined
}

/** For a file whose name is nearly that of a spec file. */
export function misnamed(file: string): NearMiss[] {
  const { text } = parseFile(file)
  if (!OUR_HEADER.test(text)) return []
  const skipped = warning(
    'spec.skipped',
    'this file looks like a spec, but is skipped for its name',
    'Rename the file to end in .yaml or .json.',
  )
  return [nearMiss({ ...skipped, at: { file, line: 1, column: 1 } }, text)]
}

/** For the documents of a SOPS file. One that was a spec before it was encrypted is not skipped in silence. */
export function encryptedSpecs(documents: Parsed[]): NearMiss[] {
  const skipped = warning(
    'spec.skipped',
    'this looks like a spec, but sops has encrypted it, so it is skipped',
    'Keep the spec plain, and name its secrets in another file with { fromSops: PATH, key: NAME }.',
  )
  return documents
    .filter(({ data }) => isOurApi(valueAt(data, ['apiVersion'])) || valueAt(data, ['spec', 'agent']) !== undefined)
    .map((parsed) => nearMiss({ ...skipped, at: parsed.locate([]) }, JSON.stringify(parsed.data)))
}

const nearMiss = (skipped: Problem, text: string): NearMiss => ({
  warning: skipped,
  words: new Set(text.replaceAll('\\n', ' ').split(/[^a-z0-9-]+/)),
})
