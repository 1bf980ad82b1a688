// The entry point of the whole helper.
import { createHash } from 'node:crypto'
import { readFileSync, rmSync } from 'node:fs'
import { answer, type Call, frame } from './answer.ts'
import { capture } from './capture.ts'
import { copyIn, copyOut, locateCopy } from './copy.ts'
import { discover, environ } from './discover.ts'
import { disarm } from './dotenv.ts'
import { readCredentials } from './environment.ts'
import { readText, swapFile, syncFiles } from './files.ts'
import { awaitHealth } from './health.ts'
import { inspect } from './inspect.ts'
import { launch, stop } from './launch.ts'
import { readLog } from './log.ts'
import { publishMarker } from './marker.ts'
import { repairLayout } from './ownership.ts'
import { ownUid, realPath } from '../system/paths.ts'
import type { GuestCall, Reply, Requests } from '../shared/protocol.ts'
import { GuestError } from '../shared/errors.ts'
import { measureRoom } from './room.ts'
import { setShield } from './config-lock.ts'
import { stopStray } from './unmanaged.ts'
import { probeSupervised } from './adopted.ts'

const operations: { [K in GuestCall]: (request: Requests[K]) => Reply<K> | Promise<Reply<K>> } = {
  inspect,
  supervised: probeSupervised,
  discover,
  environ,
  'marker.publish': publishMarker,
  'root.check': () => ({ capable: ownUid() === 0 && hasRepairCapabilities() }),
  launch,
  await: awaitHealth,
  stop,
  'stray.stop': stopStray,
  credentials: readCredentials,
  'file.read': readText,
  'file.swap': swapFile,
  'files.sync': syncFiles,
  'env.disarm': disarm,
  log: readLog,
  'layout.repair': repairLayout,
  'config.shield': setShield,
  // Loading Node's HTTP, TLS and zlib would double the time of every other call.
  checks: async (request) => (await import('./checks/run.ts')).runChecks(request),
  chat: async (request) => (await import('./chat.ts')).chat(request),
  capture: (request) => capture(request, frame),
  restore: async (request) => (await import('./restore.ts')).restore(request),
  'copy.out': (request) => copyOut(request, frame),
  'copy.locate': locateCopy,
  'copy.in': copyIn,
  room: measureRoom,
  uploaded: ({ path, sha256 }) => {
    const json = readFileSync(realPath(path), 'utf8')
    rmSync(realPath(path))
    if (createHash('sha256').update(json).digest('hex') === sha256) return dispatch(JSON.parse(json) as Call)
    throw new GuestError('guest.tampered', 'the uploaded request does not match its checksum')
  },
}

const dispatch = async <K extends GuestCall>({ operation, request }: Call<K>): Promise<unknown> =>
  operations[operation](request)

function hasRepairCapabilities(): boolean {
  const CHOWN_OVERRIDE_FOWNER = 0b1011n
  const effective = /^CapEff:\s+(\w+)/m.exec(readFileSync('/proc/self/status', 'utf8'))?.[1] ?? '0'
  return (BigInt(`0x${effective}`) & CHOWN_OVERRIDE_FOWNER) === CHOWN_OVERRIDE_FOWNER
}

answer(dispatch)
