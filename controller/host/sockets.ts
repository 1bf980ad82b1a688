import { readdirSync, readFileSync, readlinkSync } from 'node:fs'
import { createServer } from 'node:net'
import { endianness } from 'node:os'
import { ownUid } from '../../agents/system/paths.ts'
import { allPids, commandLine, identify, isAlive } from '../../agents/system/processes.ts'
import { tryAsync, type AsyncResult } from '../util/result.ts'
import { run } from '../util/run.ts'
import { readIfPresent } from '../state/disk.ts'
import type { Listener, Tunnel } from './listener.ts'
import { targetOf } from './tunnel-arguments.ts'

interface Socket {
  port: number
  address: string
  /** Known only for processes that may be tunnels. */
  pid?: number
}

const LISTENING = /^ *\d+: (\w+):(\w+) \S+ 0A(?: +\S+){5} +(\d+)/gm

/** Every listening TCP port of the host, whoever holds it. */
export function listeners(named: number[] = []): AsyncResult<Listener[]> {
  const pids = new Set(named)
  if (process.platform === 'linux')
    return tryAsync('host.sockets', 'could not read the socket table', () => fromProc(pids))
  return fromLsof().map((all) => all.map((socket) => ({ port: socket.port, tunnel: tunnelOf(socket, pids) })))
}

function tunnelOf({ pid, port, address }: Socket, named: Set<number>): Tunnel | undefined {
  const holder = pid === undefined ? undefined : identify(pid)
  if (holder?.uid !== ownUid()) return undefined
  const { port: forwarded, ...target } = targetOf(commandLine(holder.pid)) ?? {}
  const tunnel = { pid: holder.pid, startTime: holder.startTime, bind: address }
  if (forwarded === port) return { ...tunnel, ...target }
  return named.has(holder.pid) ? tunnel : undefined
}

/** By the socket's inode. Finding a holder is slow, and it stays the holder for as long as it lives. */
let proven = new Map<string, Tunnel>()

function fromProc(named: Set<number>): Listener[] {
  const table = `${readFileSync('/proc/net/tcp', 'utf8')}${readIfPresent('/proc/net/tcp6') ?? ''}`
  const sockets = [...table.matchAll(LISTENING)].map(([, address = '', port = '', inode = '']) => {
    const bytes = [...Buffer.from(address, 'hex')]
    return { inode, port: parseInt(port, 16), address: (endianness() === 'LE' ? bytes.reverse() : bytes).join('.') }
  })
  const alive = new Map([...proven].filter(([, tunnel]) => isAlive(tunnel)))
  const known = new Set([...alive.values()].map(({ pid }) => pid))
  const candidates = allPids().filter(
    (pid) => !known.has(pid) && (named.has(pid) || quietly(() => targetOf(commandLine(pid)))),
  )
  const holders = new Map(candidates.flatMap((pid) => openFiles(pid).map((file) => [file, pid])))
  proven = new Map()
  return sockets.map(({ inode, ...socket }) => {
    const tunnel = alive.get(inode) ?? tunnelOf({ ...socket, pid: holders.get(`socket:[${inode}]`) }, named)
    if (tunnel) proven.set(inode, tunnel)
    return { port: socket.port, tunnel }
  })
}

function openFiles(pid: number): string[] {
  const descriptors = quietly(() => readdirSync(`/proc/${pid}/fd`)) ?? []
  return descriptors.flatMap((fd) => quietly(() => readlinkSync(`/proc/${pid}/fd/${fd}`)) ?? [])
}

/** Processes and their descriptors come and go while we read, and other users' are closed to us. */
function quietly<T>(read: () => T): T | undefined {
  try {
    return read()
  } catch {
    return undefined
  }
}

function fromLsof(): AsyncResult<Socket[]> {
  return run('lsof', ['-nP', '-iTCP', '-sTCP:LISTEN', '-Fpn']).map(({ stdout }) =>
    stdout.split(/^p/m).flatMap((entry) =>
      [...entry.matchAll(/^n(.*):(\d+)$/gm)].map(([, address = '', port]) => ({
        pid: parseInt(entry),
        port: Number(port),
        address: address === '*' ? '0.0.0.0' : address,
      })),
    ),
  )
}

/** Also finds a holder that the socket table does not show. */
export function canBind(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer().on('error', () => resolve(false))
    server.listen(port, '127.0.0.1', () => server.close(() => resolve(true)))
  })
}
