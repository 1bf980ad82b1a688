// A pulled repository is trusted less than the host's operator. What reaches into the host needs their word.
import { lstatSync, readdirSync, realpathSync, statSync } from 'node:fs'
import { dirname, isAbsolute, join, sep } from 'node:path'
import { err, ok, type Result } from 'neverthrow'
import { errorCode } from '../../../agents/shared/errors.ts'
import { type Problem, problem } from '../../../reconcilers/model/problem.ts'
import type { Finding } from '../../../reconcilers/spec/valid-spec.ts'
import { isFolder } from '../../../reconcilers/spec/fields/backup.ts'
import { referenceOf, type SecretReference } from '../../../reconcilers/spec/fields/secret.ts'
import { mountedIn } from '../../../reconcilers/spec/mounts.ts'
import { pathsIn, secretsIn, variablesIn } from '../../../reconcilers/spec/references.ts'
import { didYouMean } from '../../../reconcilers/spec/suggest.ts'
import { valueAt } from '../../../reconcilers/model/values.ts'
import { parseSopsFile } from '../../secrets/sops-file.ts'
import { readLines } from '../../secrets/text-file.ts'
import type { SpecDocument } from '../specs/documents.ts'
import { expandHome, resolvePath } from '../../util/paths.ts'
import { FIELD_WORDS, FIELDS, guardedFields } from './fields.ts'
import { findPlaintextPolicies } from './plaintext.ts'

export const PERMISSIONS = ['env', 'files', 'commands', 'sops.remote', ...FIELD_WORDS]

export function checkPermissions(words: string[]): Result<void, Problem> {
  const all = [...PERMISSIONS, 'all']
  const stranger = words.find((word) => !all.includes(word) && !/^env:\w+$/.test(word))
  return stranger === undefined
    ? ok()
    : err(problem('usage', `--allow does not know "${stranger}"`, didYouMean(stranger, all)))
}

export const isAllowed = (words: string[], permission: string): boolean =>
  words.some((word) => word === 'all' || word === permission || permission.startsWith(`${word}:`))

/** What a valid document asks for without leave. `root` is the real path of the repository's files. */
export function authorize(
  { document: { kind, spec }, parsed }: SpecDocument,
  root: string,
  words: string[],
): Finding[] {
  const absolute = (path: string): string => resolvePath(dirname(parsed.file), path)
  const isOutside = (path: string): boolean => firstEscape(absolute(path), root) !== undefined
  const resolveReadable = (path: string): string | undefined =>
    isOutside(path) && !isAllowed(words, 'files') ? undefined : absolute(path)

  function* ofSecret(path: string[], secret: SecretReference): Generator<Request> {
    if ('fromCommand' in secret) yield { path, permission: 'commands', what: `run ${referenceOf(secret)}` }
    if (!('fromSops' in secret) || !resolveReadable(secret.fromSops)) return
    // A file that does not parse is never given to sops.
    const kinds = readLines(absolute(secret.fromSops)).andThen(parseSopsFile).unwrapOr(undefined)?.remoteKeys ?? []
    const what = `have sops open ${secret.fromSops}, which names remote keys (${kinds.join(', ')})`
    if (kinds.length > 0) yield { path: [...path, 'fromSops'], permission: 'sops.remote', what }
  }

  const requests: Request[] = [
    ...variablesIn(spec).map(({ path, value }) => ({
      path,
      permission: `env:${value}`,
      what: `read the variable ${value}`,
    })),
    ...pathsIn(spec)
      .filter(({ value }) => isOutside(value))
      .map(({ path, value }) => ({ path, permission: 'files', what: `read ${value}, which leads out of it` })),
    ...secretsIn(spec).flatMap(({ path, secret }) => [...ofSecret(path, secret)]),
    ...findPlaintextPolicies(spec, resolveReadable).map((path) => ({
      path,
      permission: 'plaintext',
      what: `set allow_plaintext_credentials in ${path.join('.')}`,
    })),
    ...guardedFields(spec, FIELDS[kind]).map(({ path, word }) => ({
      path,
      permission: word,
      what: word === 'commands' ? `run a program through ${path.join('.')}` : `use ${path.join('.')}`,
    })),
  ]
  const refusals = requests
    .filter(({ permission }) => !isAllowed(words, permission))
    .map(({ path, permission, what }): Finding => ({ path, ...refusal(what, permission) }))
  return [...refusals, ...shortLivedFolders(spec)]
}

/** Data must not go into the folder of a commit. */
function* shortLivedFolders(spec: unknown): Generator<Finding> {
  for (const [what, ...path] of [
    ['snapshots', 'snapshotDir'],
    ['backups', 'backup', 'repository'],
  ]) {
    const given = valueAt(spec, path)
    if (typeof given !== 'string' || (what === 'backups' && !isFolder(given))) continue
    if (isAbsolute(expandHome(what === 'backups' ? given.replace(/^local:/, '') : given))) continue
    const message = `a pulled repository's folder lasts for one commit, so ${what} cannot go into it`
    yield { path, code: 'spec.invalid', message, next: 'Give an absolute path.' }
  }
  for (const { path } of mountedIn(spec).filter(({ value }) => !isAbsolute(expandHome(value)))) {
    const message = "a pulled repository's folder lasts for one commit, so it cannot be mounted"
    yield { path, code: 'spec.invalid', message, next: 'Give an absolute path, or send the folder with files.' }
  }
}

interface Request {
  path: string[]
  permission: string
  what: string
}

export function refusal(what: string, permission: string): Pick<Finding, 'code' | 'message' | 'next'> {
  const [word] = permission.split(':')
  const narrower = word === permission ? '' : `, or only: --allow ${permission}`
  return {
    code: 'git.not-allowed',
    message: `a pulled repository may not ${what}`,
    next: `To let it, add: --allow ${word}${narrower}`,
  }
}

/** The path itself or a link below it, if that leads out of `root`. Nothing outside is opened. */
export function firstEscape(path: string, root: string, visited = new Set<string>()): string | undefined {
  const real = realOrNearest(path)
  if (!real || !`${real}${sep}`.startsWith(`${root}${sep}`)) return path
  if (visited.has(real) || !statSync(path, { throwIfNoEntry: false })?.isDirectory()) return undefined
  visited.add(real)
  for (const entry of readdirSync(real, { withFileTypes: true })) {
    const escape = entry.isFile() ? undefined : firstEscape(join(path, entry.name), root, visited)
    if (escape) return escape
  }
  return undefined
}

/** Undefined for a broken link, since what it names may come to exist. */
function realOrNearest(path: string): string | undefined {
  try {
    return realpathSync(path)
  } catch (error) {
    if (errorCode(error) !== 'ENOENT' || lstatSync(path, { throwIfNoEntry: false })) return undefined
    return realOrNearest(dirname(path))
  }
}
