import { rmSync } from 'node:fs'
import { onTestFinished } from 'vitest'
import { withReady } from '../../controller/operations/overview/seen.ts'
import { realDisk } from '../../controller/state/disk.ts'
import { HEARTBEAT_MS, writeHeartbeat } from '../../controller/state/heartbeat.ts'
import { encode } from '../../controller/util/format.ts'
import { blankRecord } from '../../reconcilers/model/record.ts'

/**
 * Fills a project's state folder as a watcher of that many sandboxes would, with this process as the watcher. Nothing
 * runs. One agent in 250 is down.
 */
export async function publishFleet(p, count) {
  const names = Array.from({ length: count }, (_, at) => `agent-${at}`)
  const record = { ...blankRecord({ runtime: 'local', gateway: '', workspace: '' }), target: '0'.repeat(32) }
  const records = names.map((name, at) => [name, { ...record, labels: { team: `t${at % 10}` } }])
  p.write('state/registry.json', encode({ sandboxes: Object.fromEntries(records) }))
  for (const [index, name] of names.entries()) {
    const isDown = index % 250 === 7
    const agent = { type: 'AgentHealthy', status: 'False', reason: 'NotRunning', message: 'the agent is not running' }
    const seen = { at: Date.now(), agent: 'echo', urls: {}, conditions: withReady(isDown ? [agent] : []) }
    const history = [
      { at: seen.at - 86_400_000, readiness: 'ready' },
      ...(isDown ? [{ at: seen.at - 3_600_000, readiness: 'down' }] : []),
    ]
    p.write(`state/sightings/${name}.json`, encode({ pid: process.pid, seen, history }))
  }
  const beat = () => writeHeartbeat(realDisk(p.state), Object.fromEntries(names.map((name) => [name, 'healthy'])))
  const timer = setInterval(beat, HEARTBEAT_MS)
  onTestFinished(() => (clearInterval(timer), rmSync(p.state, { recursive: true })))
  await beat()
}
