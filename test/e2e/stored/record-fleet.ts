// Prints what a built release leaves behind for a fleet: its state directory, its changes to the gateway, and the files
// and launch records in each sandbox. Without OPENSHELL_VERSION the fleet is local. A stored fleet is never recorded again.
//   node test/e2e/stored/record-fleet.ts PROGRAM SPECS [OPENSHELL_VERSION] > test/e2e/stored/fleet-NAME.json
import assert from 'node:assert/strict'
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs'
import { dirname, join, relative, resolve } from 'node:path'
import { execa } from 'execa'
import { stringify } from 'yaml'
import { host } from '../../support/project.ts'
import { computeProvidersDigest, listResources, PROJECT_DIRECTORY, startEnvironment } from './fleet-environment.ts'

const [program, specsFile, version] = process.argv.slice(2)
const GATEWAY_CHANGE = /\b(sandbox create|policy set|provider (create|update|attach|detach|profile (import|update)))\b/
const portRanges = {
  echo: { api: '20900-20904' },
  hermes: { api: '20905-20909', dashboard: '20910-20914' },
  openclaw: { api: '20915-20919' },
}

const sandboxes = readFileSync(specsFile, 'utf8')
const variables = [...sandboxes.matchAll(/fromEnv: (\w+)/g)].map(([, name]) => name)
const secrets = Object.fromEntries(variables.map((name) => [name, `test-value-of-${name.toLowerCase()}`]))
const { p, standIn, close } = await startEnvironment(version, secrets)

function readFiles(directory, exclude) {
  const entries = readdirSync(directory, { recursive: true, withFileTypes: true })
  const paths = entries.filter((entry) => entry.isFile()).map(({ parentPath, name }) => join(parentPath, name))
  return Object.fromEntries(
    paths
      .filter((path) => !exclude.test(relative(directory, path)))
      .map((path) => [
        relative(directory, path),
        { mode: statSync(path).mode & 0o777, text: readFileSync(path, 'utf8') },
      ]),
  )
}

/** The release deletes a policy or a profile after the call that names it, so a wrapper keeps a copy. */
function keepArgumentFiles() {
  const script = `#!/bin/sh
for argument; do
  case $argument in /*) [ -f "$argument" ] && mkdir -p "${p.dir}/kept\${argument%/*}" && cp "$argument" "${p.dir}/kept$argument" ;; esac
done
exec "${standIn.state.path('bin/openshell')}" "$@"
`
  p.write('bin/openshell', script, { mode: 0o755 })
  return `${p.dir}/bin:${p.env.PATH}`
}

const readGatewayChanges = () =>
  standIn
    .calls()
    .filter((args) => args[0] !== 'docker' && GATEWAY_CHANGE.test(args.join(' ')))
    .map((args) => args.slice(args.indexOf('-g')))
    .map((args) =>
      args.map((argument) => {
        const copy = join(p.dir, 'kept', argument)
        return argument.startsWith('/') && existsSync(copy) ? { file: readFileSync(copy, 'utf8') } : argument
      }),
    )

try {
  p.write('specs/host.yaml', stringify(host({ portRanges, ...(!standIn && { runtime: 'local' }) })))
  p.write('specs/fleet.yaml', sandboxes)
  const env = { ...p.env, ...(standIn && { PATH: keepArgumentFiles() }) }
  const options = { cwd: p.dir, env, extendEnv: false, stdin: 'ignore' }
  const runRelease = (...args) => execa(process.execPath, [resolve(program), ...args], options)
  await runRelease('reconcile')
  assert.deepEqual(JSON.parse((await runRelease('reconcile', '--dry-run', '-o', 'json')).stdout).steps, [])

  const providers = standIn ? await listResources(standIn, 'provider') : []
  const inside = Object.entries(p.registry()).map(([name, { sandbox }]) => {
    const root = standIn ? standIn.state.rootOf(sandbox.id) : join(p.state, 'local/sandboxes', name, 'root')
    const launches = Object.entries(readFiles(root, /(?<!\.launch)$/)).map(([path, { text }]) => {
      const { pid, startTime, bootId, uid, listen, uptime, monitor, ...record } = JSON.parse(text)
      if (standIn) assert.equal(record.providers, computeProvidersDigest(name, providers))
      return { path, record }
    })
    return [name, { files: readFiles(root, /^run\/sandkeeper-agent\//), launches }]
  })
  const fleet = {
    secrets,
    files: readFiles(p.dir, /^(?!specs\/|state\/)|^state\/(locks|local\/sandboxes\/[^/]+\/root)\//),
    gatewayChanges: standIn ? readGatewayChanges() : [],
    sandboxes: Object.fromEntries(inside),
  }
  const text = JSON.stringify(fleet, null, 1)
  console.log(text.replaceAll(p.dir, PROJECT_DIRECTORY).replaceAll(dirname(dirname(resolve(program))), '/sandkeeper'))
} finally {
  await close()
}
