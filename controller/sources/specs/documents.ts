// Finds the documents that are ours under the given paths.
import { realpathSync, statSync } from 'node:fs'
import { basename, dirname, join, resolve, sep } from 'node:path'
import { errorCode, errorMessage } from '../../../agents/shared/errors.ts'
import { isError, problem, type Problem } from '../../../reconcilers/model/problem.ts'
import type { Source } from '../../../reconcilers/model/record.ts'
import type { Finding } from '../../../reconcilers/spec/valid-spec.ts'
import { mountedIn } from '../../../reconcilers/spec/mounts.ts'
import { pathsIn } from '../../../reconcilers/spec/references.ts'
import { type Document, type Kind } from '../../../reconcilers/spec/schema.ts'
import { valueAt } from '../../../reconcilers/model/values.ts'
import { isSopsDocument } from '../../secrets/sops-file.ts'
import { encryptedSpecs, isForeign, misnamed, type NearMiss, sortOut } from './ours.ts'
import { type Parsed, parseFile, textOf } from './parse.ts'
import { resolvePath } from '../../util/paths.ts'
import { sourceId } from './source.ts'
import { walk } from './walk.ts'

export interface SpecDocument<K extends Kind = Kind> {
  document: Document<K>
  parsed: Parsed
  source: Source
  /** True once it has passed its schema. Until then not even its kind and name can be relied on. */
  valid: boolean
}

export interface Discovery {
  found: SpecDocument[]
  problems: Problem[]
  /** The sources that were read whole, as folders. */
  complete: Pick<Source, 'id' | 'root'>[]
  /** The ids of all sources that were asked for, whether or not they could be read. */
  sources: string[]
  /** The files and folders that specs refer to. */
  named: string[]
  /** What looks like a spec, and was skipped with a warning. */
  nearMisses: NearMiss[]
}

const isSkipped = (path: string): boolean => /^(\.|node_modules$)/.test(basename(path))
const SPEC_FILE = /\.(ya?ml|json)$/i
/** Mistyped extensions, as opposed to those of editor backups and of files that were disabled on purpose. */
const NEARLY_SPEC_FILE = /\.((ya?ml|json)(\.txt|[. ]+)|yam|yalm|ymal|json[5cl])$/i

export function toProblem(parsed: Parsed, finding: Finding, prefix: Finding['path'] = []): Problem {
  const { path, code, message, next, severity = 'error', onKey } = finding
  const name = valueAt(parsed.data, ['kind']) === 'Sandbox' ? valueAt(parsed.data, ['metadata', 'name']) : undefined
  const at = parsed.locate([...prefix, ...path], onKey)
  return { ...problem(code, message, next), severity, at, ...(typeof name === 'string' && { sandbox: name }) }
}

export async function discover(paths: string[], idOf = sourceId): Promise<Discovery> {
  const discovery: Discovery = { found: [], problems: [], complete: [], sources: [], named: [], nearMisses: [] }
  const files = new Map<string, Examined & { source: Source; file: string; explicit: boolean }>()
  for (const path of paths) {
    try {
      const isFolder = statSync(path).isDirectory()
      const base = resolve(isFolder ? path : dirname(path))
      const root = realpathSync(base)
      const id = await idOf(root)
      discovery.sources.push(id)
      for (const file of isFolder ? walk(base, isSkipped) : [resolve(path)]) {
        const isSpecFile = !isFolder || SPEC_FILE.test(file)
        if (!isSpecFile && !NEARLY_SPEC_FILE.test(file)) continue
        const real = realpathSync.native(file)
        const source = { id, root, file: file.slice(join(base, sep).length), uses: [] }
        if (files.has(real)) continue
        const examined = isSpecFile ? examine(file, !isFolder) : { ours: [], problems: [], misses: misnamed(file) }
        files.set(real, { ...examined, file, source, explicit: !isFolder })
      }
      if (isFolder) discovery.complete.push({ id, root })
    } catch (error) {
      discovery.sources.push(await idOf(resolve(path)))
      const missing = errorCode(error) === 'ENOENT' && !statSync(path, { throwIfNoEntry: false })
      const next = missing ? 'Name a folder of specs, or write one with "sandkeeper init".' : undefined
      discovery.problems.push(
        problem('spec.path', `cannot read ${path}: ${missing ? 'it does not exist' : errorMessage(error)}`, next),
      )
    }
  }

  const documents = [...files.values()].flatMap(({ ours }) => ours)
  discovery.named = [...new Set(documents.flatMap((parsed) => namedPaths(parsed, pathsIn)))]
  // A mounted folder is not watched, and holds no spec: the agent may write there.
  const named = new Set([...discovery.named, ...documents.flatMap((parsed) => namedPaths(parsed, mountedIn))])
  for (const { file, ours, problems, misses, source, explicit, isSops } of files.values()) {
    if (named.size > 0 && isWithin(file, named)) continue
    for (const each of problems) discovery.problems.push(each)
    for (const miss of misses) {
      discovery.nearMisses.push(miss)
      discovery.problems.push(miss.warning)
    }
    for (const parsed of ours) discovery.found.push({ document: parsed.data as Document, parsed, source, valid: false })
    if (explicit && !isSops && ours.length === 0 && !problems.some(isError)) {
      discovery.problems.push({ ...problem('spec.none', 'this file holds no spec'), at: { file, line: 1, column: 1 } })
    }
  }
  return discovery
}

interface Examined {
  ours: Parsed[]
  problems: Problem[]
  misses: NearMiss[]
  /** A file of sops's, which `specs/*.yaml` names along with the specs. */
  isSops?: true
}

function examine(file: string, explicit: boolean): Examined {
  const { text, documents, problems, encoding } = parseFile(file)
  if (basename(file) === '.sops.yaml' || documents.some(({ data }) => isSopsDocument(data))) {
    return { ours: [], problems: [], misses: encryptedSpecs(documents), isSops: true }
  }
  const { ours, strays, misses } = sortOut(documents)
  if (ours.length === 0) return { ours, misses, problems: explicit || !isForeign(text) ? problems : [] }
  return { ours, misses, problems: [...problems, ...strays, ...(encoding ? [encoding] : [])] }
}

/** A file that a spec names is not itself a spec. This reads documents that have not been validated yet. */
function namedPaths({ data, file }: Parsed, find: typeof pathsIn): string[] {
  const overrides = Object.values(valueAt(data, ['spec', 'overrides']) ?? {}) as unknown[]
  const specs = [valueAt(data, ['spec']), valueAt(data, ['spec', 'defaults']), ...overrides]
  const absolute = specs.flatMap(find).map(({ value }) => resolvePath(dirname(file), value))
  // A folder that holds the spec itself, as in `build: .`, hides nothing.
  return absolute.filter((path) => path !== file && !file.startsWith(path.replace(/\/?$/, sep)))
}

const isWithin = (path: string, named: Set<string>): boolean =>
  named.has(path) || (dirname(path) !== path && isWithin(dirname(path), named))

export const nameOf = ({ document }: SpecDocument): string => textOf(valueAt(document, ['metadata', 'name']))
