// What a SOPS file shows without its key: the names of its entries, and which kinds of key can open it.
import { err, ok, type Result } from 'neverthrow'
import { isObject, unique, valueAt } from '../../reconcilers/model/values.ts'
import { documentsOf, type Format, formatOf, variableName } from './entries.ts'

export interface SopsFile {
  format: Format
  /** Their values are encrypted. */
  entries: unknown
  /** The kinds of key, by sops's names, for which it may call a service. A kind that we do not know counts as one. */
  remoteKeys: string[]
}

/** The kinds of key that sops uses on this machine, and its settings that name no key. */
const LOCAL =
  /^(age|pgp|mac|mac_only_encrypted|version|lastmodified|shamir_threshold|(un)?encrypted_(suffix|regex|comment_regex))$/

/** sops's parser ends a line at these, and ours does not. sops itself writes them as escapes. */
const ODD_LINE_END = /[\u0085\u2028\u2029]/

export const isSopsDocument = (data: unknown): boolean =>
  ['mac', 'version'].every((key) => valueAt(data, ['sops', key]) !== undefined)

/** Many specs name one file, and each load looks at it several times. */
const recent = new Map<string, Result<SopsFile, string>>()
const MAX_RECENT = 32

/** Fails, with the cause, unless sops wrote the text as dotenv, YAML or JSON. */
export function parseSopsFile(text: string): Result<SopsFile, string> {
  const parsed = recent.get(text) ?? parse(text)
  if (recent.size >= MAX_RECENT) recent.clear()
  recent.set(text, parsed)
  return parsed
}

function parse(text: string): Result<SopsFile, string> {
  if (/^sops_mac=/m.test(text)) return ok(dotenvFile(text))
  const notEncrypted = err('the file is not a dotenv, YAML or JSON file that sops has encrypted')
  if (formatOf(text) === 'dotenv' || !text.includes('sops')) return notEncrypted
  if (ODD_LINE_END.test(text)) return err('the file holds a Unicode line separator')
  return documentsOf(text).andThen((documents) => {
    const [first] = documents
    if (!isObject(first) || !isSopsDocument(first)) return notEncrypted
    const { sops, ...entries } = first
    // sops matches names in any case.
    const metadata = documents
      .flatMap((each) => (isObject(each) ? Object.entries(each) : []))
      .flatMap(([name, value]) => (name.toUpperCase() === 'SOPS' ? [value] : []))
    return ok({ format: formatOf(text), entries, remoteKeys: unique(metadata.flatMap(remoteKeysIn)) })
  })
}

const remoteKeysIn = (metadata: unknown): string[] =>
  Object.entries(isObject(metadata) ? metadata : {}).flatMap(([name, value]) => {
    if (name === 'key_groups' && Array.isArray(value)) return value.flatMap(remoteKeysIn)
    return LOCAL.test(name) || value === null || (Array.isArray(value) && value.length === 0) ? [] : [name]
  })

/** Its metadata is flat, as in `sops_key_groups__list_0__map_age__list_0__map_enc`. */
function dotenvFile(text: string): SopsFile {
  const lines = text.split('\n').flatMap((line) => {
    const [name = '', ...value] = line.split('=')
    return value.length > 0 ? [[variableName(name), value.join('=')] as const] : []
  })
  const isMetadata = ([name]: readonly [string, string]): boolean => /^sops_/.test(name)
  const kinds = lines
    .filter(isMetadata)
    .map(([name]) => name.replace(/^sops_(key_groups__list_\d+__map_)?/, '').split('__')[0] ?? '')
  return {
    format: 'dotenv',
    entries: Object.fromEntries(lines.filter((line) => !isMetadata(line))),
    remoteKeys: unique(kinds.filter((kind) => !LOCAL.test(kind))),
  }
}
