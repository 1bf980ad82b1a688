// The folders that an image must give to the sandbox user, who may own none of them.
import * as fs from 'node:fs'
import { dirname } from 'node:path'
import { RUN_FOLDER, WORKSPACE } from '../shared/layout.ts'
import { statsOf } from './no-follow.ts'
import { ownUid, realPath } from '../system/paths.ts'
import type { InspectReply } from '../shared/protocol.ts'
import { errorCode } from '../shared/errors.ts'

type Fault = NonNullable<InspectReply['unusable']>[number]

function accessTo(folder: string): 'writable' | Fault['is'] {
  try {
    fs.accessSync(realPath(`${folder}/`), fs.constants.R_OK | fs.constants.W_OK | fs.constants.X_OK)
    return 'writable'
  } catch (error) {
    return ['ENOENT', 'ENOTDIR'].includes(errorCode(error) ?? '') ? 'missing' : 'closed'
  }
}

function canBeMade(folder: string): boolean {
  const above = accessTo(dirname(folder))
  return above === 'missing' && folder !== '/' ? canBeMade(dirname(folder)) : above === 'writable'
}

function faultOf(path: string): Fault[] {
  const is = accessTo(path)
  return is === 'writable' || (is === 'missing' && canBeMade(path)) ? [] : [{ path, is }]
}

/** ownership.ts repairs an existing home, and publishing the marker sets the mode of a folder that the user owns. */
export function unusableFolders(home: string, marker: string): Fault[] {
  const homeless = faultOf(home).filter(({ is }) => is === 'missing')
  const workspace = faultOf(WORKSPACE).filter(({ is }) => is === 'missing' || homeless.length > 0)
  return [
    ...(workspace.length > 0 ? workspace : homeless),
    ...faultOf(RUN_FOLDER),
    ...faultOf(dirname(marker))
      .filter(({ path, is }) => is === 'missing' || statsOf(path)?.uid !== ownUid())
      .map((fault) => ({ ...fault, marker: true })),
  ]
}
