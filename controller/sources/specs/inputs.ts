// The files that specs name: policies, the agent's files, and folders to build images from.
import { createHash } from 'node:crypto'
import { readFileSync, statSync } from 'node:fs'
import { basename, relative, resolve } from 'node:path'
import { Result } from 'neverthrow'
import { errorCode, errorMessage } from '../../../agents/shared/errors.ts'
import type { DesiredFile } from '../../../reconcilers/model/desired.ts'
import type { ValidSpec, Finding } from '../../../reconcilers/spec/valid-spec.ts'
import type { SandboxSpec } from '../../../reconcilers/spec/schema.ts'
import { compare, digestOf } from '../../../reconcilers/model/values.ts'
import { memoize } from '../../util/result.ts'
import { dockerIgnore } from './docker-ignore.ts'
import { resolvePath } from '../../util/paths.ts'
import { shareFile } from '../../util/shared-files.ts'
import { walk } from './walk.ts'

const MAX_FILES_BYTES = 16 << 20
const isClutter = (path: string): boolean =>
  /^(\.git|\.DS_Store|__pycache__|\.#.*|.*~|\..*\.sw[a-p])$/.test(basename(path))
const sha256 = (bytes: Buffer): string => createHash('sha256').update(bytes).digest('hex')

export function unreadable(path: Finding['path'], target: string, error: unknown): Finding {
  const why = errorCode(error) === 'ENOENT' ? 'it does not exist' : errorMessage(error)
  const next = 'Paths are relative to the file that names them.'
  return { path, code: 'spec.input', message: `cannot use ${target}: ${why}`, next }
}

/** For one load, in which each file and folder is read once, however many sandboxes name it. */
export function agentFileReader(): (spec: SandboxSpec, folder: string, findings: Finding[]) => ValidSpec['files'] {
  const list = memoize((folder: string) => walk(folder, isClutter))
  const read = memoize((file: string, executable: boolean): DesiredFile => {
    const bytes = readFileSync(file)
    return shareFile({ base64: bytes.toString('base64'), sha256: sha256(bytes), executable })
  })
  return (spec, folder, findings) => readAgentFiles(spec, folder, findings, { list, read })
}

/** Expands each folder into its files, by their paths in the agent's home. */
function readAgentFiles(
  spec: SandboxSpec,
  folder: string,
  findings: Finding[],
  { list, read }: { list(folder: string): string[]; read(file: string, executable: boolean): DesiredFile },
): ValidSpec['files'] {
  const files = new Map<string, DesiredFile>()
  let total = 0
  for (const [key, { from }] of Object.entries(spec.files ?? {})) {
    const source = resolvePath(folder, from)
    const target = key.replace(/\/$/, '')
    try {
      const isFolder = statSync(source).isDirectory()
      for (const file of isFolder ? list(source) : [source]) {
        const path = isFolder ? `${target}/${relative(source, file)}` : key.replace(/\/$/, () => `/${basename(file)}`)
        const stats = statSync(file)
        if (!stats.isFile()) throw new Error('it is not a regular file')
        if ((total += stats.size) > MAX_FILES_BYTES) throw new Error("a sandbox's files may total 16 MiB")
        if (files.has(path)) throw new Error(`another entry also writes ${path}`)
        files.set(path, read(file, (stats.mode & 0o100) !== 0))
      }
    } catch (error) {
      findings.push(unreadable(['files', key, 'from'], from, error))
    }
  }
  return Object.fromEntries([...files].sort(([a], [b]) => compare(a, b)))
}

export type BuildContext = NonNullable<ValidSpec['buildContext']> & {
  /** With the ignored files too, as release 0.1.0 took it. Only where the folder has a .dockerignore. */
  wholeDigest?(): string | undefined
}

/** Throws where the folder cannot be built from. */
export function digestBuildContext(path: string): BuildContext {
  const digest = (skip: Parameters<typeof walk>[1]): string => {
    const files = walk(path, skip)
    if (!files.includes(resolve(path, 'Dockerfile'))) throw new Error('it holds no Dockerfile')
    return digestOf(
      files.map((file) => [relative(path, file), sha256(readFileSync(file)), statSync(file).mode & 0o100]),
    )
  }
  const isIgnored = dockerIgnore(path)
  if (!isIgnored) return { path, digest: digest(isClutter) }
  return {
    path,
    digest: digest((file, isFolder) => isClutter(file) || isIgnored(relative(path, file), isFolder)),
    wholeDigest: memoize(() => Result.fromThrowable(digest)(isClutter).unwrapOr(undefined)),
  }
}
