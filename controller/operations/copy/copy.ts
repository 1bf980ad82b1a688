import { posix, resolve } from 'node:path'
import { err, ok, safeTry } from 'neverthrow'
import { printable } from '../../../agents/archive/names.ts'
import { WORKSPACE } from '../../../agents/shared/layout.ts'
import { problem } from '../../../reconcilers/model/problem.ts'
import { type AsyncResult, tryAsync } from '../../util/result.ts'
import type { Caller, FullReport } from '../caller.ts'
import { observeReady, openSandbox } from '../registered.ts'
import { copyIn } from './in.ts'
import { copyOut } from './out.ts'
import { Tally } from './tally.ts'

export interface CopyDocument {
  name: string
  /** The file or folder that was written, in the form of the argument. */
  destination: string
  files: number
  bytes: number
}

/** A local path with a colon in its first name is written ./like:this. */
const IN_SANDBOX = /^([^/:.~][^/:]*):(.*)$/s

const USAGE = 'Write: sandkeeper cp NAME:PATH LOCAL, or: sandkeeper cp LOCAL NAME:PATH'

/**
 * Copies a file or a folder between this host and a running sandbox, by the rules of `cp -r`. One side is NAME:PATH, where
 * a relative PATH is in the agent's home. What is skipped is a warning, and what cannot be read is an error.
 */
export function copy(caller: Caller, source: string, destination: string): AsyncResult<FullReport<CopyDocument>> {
  return safeTry(async function* () {
    const [from, to] = [IN_SANDBOX.exec(source), IN_SANDBOX.exec(destination)]
    const [, name = '', remote = ''] = from ?? to ?? []
    const local = from ? destination : source
    if (!from === !to) return err(problem('usage', 'exactly one of the two paths must be in a sandbox', USAGE))
    if (local === '' || local === '-') return err(problem('usage', `"${local}" names no file or folder`, USAGE))

    const sandbox = yield* openSandbox(caller, name)
    yield* observeReady(sandbox)
    const inside = posix.resolve(sandbox.target.desired.manifest.home, remote.replace(/^~(?=\/|$)/, WORKSPACE))
    const [guest, host] = [inside + slashOf(remote), resolve(local) + slashOf(local)]
    const tally = new Tally(name, caller)
    const written = yield* tryAsync('copy.failed', printable(`could not copy ${source} to ${destination}`), () =>
      from
        ? copyOut(sandbox, guest, { path: host, name: nameOf(remote, inside) }, tally)
        : copyIn(sandbox, host, { path: guest, name: nameOf(local, host) }, tally),
    )
    const { files, bytes, problems } = tally
    return ok({ json: { name, destination: from ? written : `${name}:${written}`, files, bytes }, problems })
  })
}

/** A path that ends in "/" or "/." must be a folder. */
const slashOf = (path: string): string => (/\/\.?$/.test(path) ? '/' : '')

/** The source's name in a folder. It is empty for FOLDER/., which stands for what the folder holds. */
const nameOf = (given: string, resolved: string): string =>
  /(^|\/)\.\.?\/*$/.test(given) ? '' : posix.basename(resolved)
