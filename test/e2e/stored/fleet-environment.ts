// The environment in which record-fleet.ts stores a fleet, and in which restore-fleet.ts brings it back.
import { hash } from 'node:crypto'
import { resolve } from 'node:path'
import { startStandIn } from '../../stand-in/index.ts'
import { serve } from '../../support/net.ts'
import { project } from '../../support/project.ts'
import { makeRepository } from './interface.ts'

export const AGENT_DIRECTORY = resolve('test/e2e/stored/bin')

/** Stands for the project's directory in a stored fleet. */
export const PROJECT_DIRECTORY = '/project'

/** Without `version`, the project has no gateway. No request of an agent or a check leaves loopback. */
export async function startEnvironment(version, secrets) {
  const standIn = version && (await startStandIn({ version, agentPath: AGENT_DIRECTORY }))
  const proxy = await serve(() => [502, {}])
  const proxyUrl = `http://127.0.0.1:${proxy.port}`
  const localEnv = { PATH: `${AGENT_DIRECTORY}:${process.env.PATH}`, HTTPS_PROXY: proxyUrl, HTTP_PROXY: proxyUrl }
  const p = project({ env: { ...secrets, ...(standIn ? standIn.env : localEnv) }, hostSpec: null })
  await makeRepository(p.dir)
  async function close() {
    await p.close()
    await proxy.close()
    await standIn?.close()
  }
  return { p, standIn, close }
}

/** The gateway's sandboxes or providers. OpenShell 0.1 wraps the list in an object. */
export async function listResources(standIn, kind) {
  const list = JSON.parse((await standIn.run('openshell', ['-g', 'lab', kind, 'list', '-o', 'json'])).stdout)
  return Array.isArray(list) ? list : Object.values(list).find(Array.isArray)
}

/** The `providers` field of a launch record, as both releases compute it. It covers ids, which each gateway assigns anew. */
export function computeProvidersDigest(sandboxName, providers) {
  const versions = providers
    .filter(({ name }) => name.startsWith(`sk-${sandboxName}-`))
    .map(({ name, id, resource_version }) => [name, `${id} ${resource_version}`])
    .sort(([a], [b]) => (a < b ? -1 : 1))
  return hash('sha256', JSON.stringify(versions)).slice(0, 32)
}
