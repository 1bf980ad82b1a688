import { readdirSync } from 'node:fs'
import { closedFolder, readStrictly, replaceFile } from './no-follow.ts'
import { RUN_FOLDER } from '../shared/layout.ts'
import { ownUid, realPath } from '../system/paths.ts'
import { bootId, identify, type ProcessRef } from '../system/processes.ts'
import { errorCode } from '../shared/errors.ts'

/** Binds a port and a configuration to one live process. */
export interface LaunchRecord {
  version: 1
  pid: number
  startTime: string
  bootId: string
  uid: number
  /** The sandbox's own port. */
  port: number
  /** Where the process listens: `port`, unless the sandbox shares the host's network. */
  listen: number
  digest: string
  /** A keyed digest of the credential placeholders that the process was given. */
  credentials: string
  /** The variables that held them. */
  placeholders: string[]
  /** A digest of the versions of the providers behind them. */
  providers: string
  /** The machine's uptime at launch, in seconds. */
  uptime: number
  /** Its parent, which leads its session. A process without one leads its own. */
  monitor?: ProcessRef
  /** The size of the log at launch. */
  logFrom?: number
}

export const sessionOf = ({ monitor, pid }: LaunchRecord): number => monitor?.pid ?? pid

const pathOf = (name: string): string => `${RUN_FOLDER}/${name}.launch`

export function writeLaunchRecord(name: string, record: LaunchRecord): void {
  replaceFile(pathOf(name), `${JSON.stringify(record)}\n`, 0o444)
}

/** A record counts only while it is untampered and matches the live process. */
export function liveLaunch(name: string): LaunchRecord | undefined {
  const record = readRecord(name)
  const live = record && identify(record.pid)
  const matches = live?.startTime === record?.startTime && live?.uid === ownUid() && record?.bootId === bootId()
  return matches ? record : undefined
}

/** A folder that is closed to us may hold the record of a live process, so that is an error. */
export function recordedNames(): string[] {
  try {
    return readdirSync(realPath(RUN_FOLDER)).flatMap((file) => /^([a-z][a-z0-9-]*)\.launch$/.exec(file)?.[1] ?? [])
  } catch (error) {
    if (['ENOENT', 'ENOTDIR'].includes(errorCode(error) ?? '')) return []
    throw errorCode(error) === 'EACCES' ? closedFolder(RUN_FOLDER) : error
  }
}

export function readRecord(name: string): LaunchRecord | undefined {
  try {
    const file = readStrictly(pathOf(name), { owners: [ownUid()], mode: 0o444, maxBytes: 4096 })
    const record = JSON.parse(file?.bytes.toString() ?? '') as LaunchRecord
    const sound =
      record.version === 1 &&
      record.uid === ownUid() &&
      [record.pid, sessionOf(record), record.port, record.listen].every(
        (number) => Number.isInteger(number) && number > 1,
      ) &&
      Number.isInteger(record.logFrom ?? 0) &&
      Array.isArray(record.placeholders) &&
      [record.startTime, record.digest, record.credentials, record.providers, ...record.placeholders].every(
        (text) => typeof text === 'string',
      ) &&
      typeof record.uptime === 'number'
    return sound ? record : undefined
  } catch {
    return undefined
  }
}
