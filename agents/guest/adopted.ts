// An agent that has its own supervisor. All of this only reads.
import { setTimeout as sleep } from 'node:timers/promises'
import { NEMOCLAW_RELAY } from '../shared/nemoclaw.ts'
import { answers } from '../system/http-probe.ts'
import { readMarkerFile } from './marker.ts'
import { portIn } from '../shared/marker.ts'
import { allPids, commandLine } from '../system/processes.ts'
import type { Reply, Requests } from '../shared/protocol.ts'

export async function probeSupervised({
  marker,
  processes,
  heal,
}: Requests['supervised']): Promise<Reply<'supervised'>> {
  const [first, last] = marker.range
  const announced = [markedPort(marker.path), relayedPort()].find((port = 0) => port >= first && port <= last)
  const probes = processes.map(async ({ health, port = announced }) => {
    for (let tried = 1; port && tried <= heal.failures; tried++) {
      if (await answers('127.0.0.1', port, health, true)) return [port]
      if (tried < heal.failures) await sleep(heal.intervalMs)
    }
    return []
  })
  return { port: announced, answering: (await Promise.all(probes)).flat() }
}

function markedPort(path: string): number | undefined {
  try {
    const file = readMarkerFile(path)
    return file && portIn(file.bytes)
  } catch {
    return undefined
  }
}

/** The relay forks for each connection, so its copies count as one. */
function relayedPort(): number | undefined {
  const ports = new Set(allPids().flatMap((pid) => NEMOCLAW_RELAY.exec(commandLine(pid))?.[1] ?? []))
  return ports.size === 1 ? Number([...ports][0]) : undefined
}
