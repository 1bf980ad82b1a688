import { closeSync, openSync, readFileSync } from 'node:fs'
import { Type } from 'typebox'
import { ok, okAsync, ResultAsync } from 'neverthrow'
import type { Location } from '../../../reconcilers/model/record.ts'
import { type AsyncResult, memoize, nothing } from '../../util/result.ts'
import { leaveRunning } from '../../util/run.ts'
import type { Runtime } from '../runtime.ts'
import { withScratchFile } from '../../util/scratch.ts'
import { Cli, type OpenShellHost, succeed } from './cli.ts'
import { createSandboxCalls } from './create.ts'
import { anyEngine, engineOf } from './engine.ts'
import { execs } from './exec.ts'
import { gatewayOf } from './gateway.ts'
import { listing } from './listing.ts'
import { readDenials, readForwardList } from './parse.ts'
import { createPolicyCalls } from './policy.ts'
import { providers } from './providers.ts'

// OpenShell waits 300 s for a start or a stop. We wait longer, to get its reason.
const SLOW_MS = 330_000

const Text = Type.String()
const Workspace = Type.Object({ name: Text, created_at: Type.Optional(Text) })

export function openShellRuntime(host: OpenShellHost, place: Location): Runtime {
  const cli = new Cli(host, place)
  const gateway = memoize(() => gatewayOf(cli, place))
  const engine = memoize(() => gateway().andThen((found) => engineOf(found, host.env)))
  const change = (...args: string[]): AsyncResult<void> => cli.call(args, { timeoutMs: SLOW_MS }).map(nothing)
  const capabilities: Runtime['capabilities'] = () =>
    ResultAsync.combine([gateway(), engine(), host.hasSsh()]).map(([{ dialect, version }, found, hasSsh]) => ({
      ...dialect.traits,
      version,
      noSsh: !hasSsh,
      isolates: true,
      engine: found !== undefined,
      driver: found?.program,
      root: found !== undefined && dialect.traits.root,
    }))

  return {
    ...createSandboxCalls(cli, capabilities),
    ...createPolicyCalls(cli, capabilities),
    ...providers(cli, gateway),
    ...execs(cli),
    engine,
    builder: memoize(() => engine().andThen((own) => (own ? ok(own) : anyEngine(host.env)))),
    capabilities,
    list: listing(cli),
    createdAt: () =>
      cli.all('workspaces', Workspace, ['workspace', 'list']).map((all) => {
        const time = all.find(({ name }) => name === place.workspace)?.created_at
        // It is in UTC, and 0.0 prints no zone.
        return (time && Date.parse(time.replace(/^(\S+) (\S+\d)$/, '$1T$2Z'))) || undefined
      }),
    start: (name) => change('sandbox', 'start', name),
    stop: (name) => change('sandbox', 'stop', name),
    delete: (name) => change('sandbox', 'delete', name),

    hostPath: () => undefined,
    exposedCredentials: () => okAsync([]),

    forwardList: () =>
      host
        .dialect()
        .andThen(({ forwardList }) => cli.call(['forward', 'list', ...forwardList]))
        .andThen(readForwardList),
    // The tunnel inherits the CLI's output, so it gets a file.
    startForward: ({ name }, { bind, port }) =>
      cli.withSsh((env) =>
        withScratchFile('forward.log', '', (log) => {
          const detachTo = openSync(log, 'a')
          const started = cli.raw(['forward', 'start', '-d', `${bind}:${port}`, name], { env, detachTo })
          closeSync(detachTo)
          return succeed(started.map((finished) => ({ ...finished, stderr: readFileSync(log, 'utf8') }))).map(nothing)
        }),
      ),
    startServiceForward: (name, { bind, port, endpoint }) => {
      const scope = [
        '--gateway',
        place.gateway,
        ...(endpoint ? ['--gateway-endpoint', endpoint] : []),
        '--workspace',
        place.workspace,
      ]
      const target = ['--target-port', `${port}`, '--target-host', '127.0.0.1', '--local', `${bind}:${port}`]
      return leaveRunning('openshell', [...scope, 'forward', 'service', name, ...target], host.env)
    },
    stopForward: (name, port) => change('forward', 'stop', `${port}`, name),

    denials: (name) => cli.call(['logs', name, '-n', '2000']).map(({ stdout }) => readDenials(stdout)),
  }
}
