// Brings a fleet that record-fleet.ts stored back to life. Only ids and the identities of processes are new.
import { spawn } from 'node:child_process'
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { onTestFinished } from 'vitest'
import { createDependencies } from '../../../controller/wiring.ts'
import { must } from '../../support/must.ts'
import { tunnelsOn } from '../../support/net.ts'
import { until } from '../../support/until.ts'
import {
  AGENT_DIRECTORY,
  computeProvidersDigest,
  listResources,
  PROJECT_DIRECTORY,
  startEnvironment,
} from './fleet-environment.ts'

function writeFiles(directory, files) {
  for (const [path, { mode, text }] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, path)), { recursive: true, mode: 0o755 })
    writeFileSync(join(directory, path), text, { mode })
  }
}

function editRegistry(p, edit) {
  const registry = JSON.parse(readFileSync(join(p.state, 'registry.json'), 'utf8'))
  edit(registry.sandboxes)
  p.write('state/registry.json', JSON.stringify(registry))
}

/** Repeats the release's calls of `openshell`, and puts the new sandboxes' ids into the registry. */
async function replayGatewayChanges(p, standIn, gatewayChanges) {
  for (const call of gatewayChanges) {
    const getOption = (flag) => (call.includes(flag) ? call[call.indexOf(flag) + 1] : undefined)
    const args = call.map((argument) => {
      if (typeof argument === 'string') return argument
      p.write('argument.json', argument.file)
      return join(p.dir, 'argument.json')
    })
    if (getOption('--from')) standIn.addImage(getOption('--from'))
    const credential = getOption('--credential') && { [getOption('--credential')]: 'test-value' }
    await standIn.run('openshell', args, { env: { ...standIn.env, ...credential } })
  }
  for (const { name, id } of await listResources(standIn, 'sandbox'))
    editRegistry(p, (records) => (records[name].sandbox.id = id))
}

async function startAgent(root, sandboxId, { path, record }) {
  const launch = { path: join(root, path), record }
  mkdirSync(dirname(launch.path), { recursive: true })
  const env = { STORED_LAUNCH: JSON.stringify(launch), STAND_IN_SANDBOX: sandboxId }
  const agent = spawn(process.execPath, [join(AGENT_DIRECTORY, 'agent.cjs')], { env, detached: true, stdio: 'ignore' })
  onTestFinished(() => void agent.kill())
  await until(() => existsSync(launch.path))
  return { pid: agent.pid, port: record.port, digest: record.digest, launchFile: launch.path }
}

/** Returns the project, and each running process with its port, its launch digest and the path of its launch record. */
export async function restoreFleet(name, version?) {
  const text = readFileSync(`test/e2e/stored/fleet-${name}.json`, 'utf8')
  const { p, standIn, close } = await startEnvironment(version, JSON.parse(text).secrets)
  onTestFinished(close)
  const fleet = JSON.parse(text.replaceAll(PROJECT_DIRECTORY, p.dir))
  writeFiles(p.dir, fleet.files)
  if (standIn) await replayGatewayChanges(p, standIn, fleet.gatewayChanges)
  const providers = standIn && (await listResources(standIn, 'provider'))

  const processes = []
  for (const [sandboxName, { files, launches }] of Object.entries(fleet.sandboxes)) {
    const { place, sandbox } = p.registry()[sandboxName]
    const root = standIn ? standIn.state.rootOf(sandbox.id) : join(p.state, 'local/sandboxes', sandboxName, 'root')
    const runtime = createDependencies(p.state, p.env).runtime(place)
    writeFiles(root, files)
    mkdirSync(join(root, 'sandbox'), { recursive: true })
    for (const launch of launches) {
      if (providers) launch.record.providers = computeProvidersDigest(sandboxName, providers)
      const started = await startAgent(root, sandbox.id, launch)
      await must(runtime.startForward({ name: sandboxName, id: sandbox.id }, { bind: '127.0.0.1', port: started.port }))
      const [{ pid, startTime }] = await tunnelsOn(started.port)
      // The first release recorded no tunnels.
      editRegistry(p, (records) =>
        Object.assign(records[sandboxName].tunnels?.[started.port] ?? {}, { pid, startTime, sandboxId: sandbox.id }),
      )
      processes.push(started)
    }
  }
  return { p, processes }
}
