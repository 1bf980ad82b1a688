// What sandkeeper needs of this machine, whatever the runtime.

import { accessSync, constants, existsSync, statfsSync, statSync } from 'node:fs'
import { dirname } from 'node:path'
import gte from 'semver/functions/gte.js'
import { isOnPath } from '../../../agents/system/programs.ts'
import { problem, type Problem, warning } from '../../../reconcilers/model/problem.ts'
import { tryAsync } from '../../util/result.ts'
import { lingering } from '../../host/lingering.ts'
import { openContext } from '../../engine/context.ts'
import type { Dependencies } from '../../engine/dependencies.ts'
import { type Diagnosis, faulty, fine } from './diagnosis.ts'

const MIN_FREE_BYTES = 1 << 30

export function checkNode(version = process.versions.node): Diagnosis {
  if (gte(version, '26.0.0')) return fine('node', version)
  return faulty('node', problem('', `${version} is older than 26`, 'Install a newer one, such as with: nvm install 26'))
}

export function checkProgram(program: string, purpose: string, debianPackage: string): Diagnosis {
  const next = `Install it, such as with: sudo apt-get install ${debianPackage}`
  return isOnPath(program)
    ? fine(program, 'is on PATH')
    : faulty(program, problem('', `is not on PATH, and ${purpose} need it`, next))
}

export async function checkState(deps: Dependencies): Promise<Diagnosis> {
  const { root } = deps.store.disk
  const fault = (why: Problem): Diagnosis => faulty('state', why, `See: ls -la ${root}`)
  const opened = await openContext(deps, { writes: false })
  if (opened.isErr()) return fault(opened.error)
  let nearest = root
  while (!existsSync(nearest)) nearest = dirname(nearest)
  const writable = await tryAsync('', `cannot write to ${nearest}`, () => accessSync(nearest, constants.W_OK))
  if (writable.isErr())
    return fault({
      ...writable.error,
      next: `Choose another with --state-dir, or run: sudo chown -R "$USER" ${nearest}`,
    })
  if (nearest === root && statSync(root).mode & 0o077) {
    return fault(warning('', `other users can look into ${root}, which holds keys`, `Run: chmod 700 ${root}`))
  }
  const { bavail, bsize } = statfsSync(nearest)
  const free = `${((bavail * bsize) / 2 ** 30).toFixed(1)} GiB free`
  if (bavail * bsize >= MIN_FREE_BYTES) return fine('state', `${root}, ${free}`)
  return fault(warning('', `${root} has ${free}, and snapshots and replacements need room`, `See: df -h ${nearest}`))
}

export function checkLingering(): Diagnosis {
  const [off] = lingering()
  return off ? faulty('lingering', off) : fine('lingering', 'the service can start at boot')
}
