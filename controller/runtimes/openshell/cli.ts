import { delimiter, dirname } from 'node:path'
import { Type, type Static, type TSchema } from 'typebox'
import { err, errAsync, ok, okAsync, ResultAsync, safeTry } from 'neverthrow'
import { SSH_MISSING } from '../../../reconcilers/concerns/supported.ts'
import { problem } from '../../../reconcilers/model/problem.ts'
import type { Location } from '../../../reconcilers/model/record.ts'
import { asset } from '../../util/assets.ts'
import { memoize, type AsyncResult } from '../../util/result.ts'
import { run, type Finished, type RunOptions } from '../../util/run.ts'
import { explainLostConnection } from './certificate.ts'
import { dialectOf, PAGE_SIZE, type Dialect } from './dialect.ts'
import { failure } from './failures.ts'
import { ensureFreshToken, getTokenFile } from './oidc.ts'
import { readJson, readPage } from './parse.ts'
import { retryTransient } from './retry.ts'

const Gateways = Type.Array(
  Type.Object({ name: Type.String(), active: Type.Boolean(), is_remote: Type.Optional(Type.Boolean()) }),
)

/** What all gateways on this host share: the program, its environment and its list of gateways. */
export interface OpenShellHost {
  env: NodeJS.ProcessEnv
  dialect(): AsyncResult<Dialect>
  gateways(): AsyncResult<Static<typeof Gateways>>
  selectedGateway: () => AsyncResult<string>
  hasSsh: () => AsyncResult<boolean>
}

export function openShellHost(inherited: NodeJS.ProcessEnv): OpenShellHost {
  // An endpoint in the environment would win over the gateway that we name.
  // After a job, GitHub's runner ends every process that has its tracking id, and a forward must outlive that.
  const { OPENSHELL_GATEWAY_ENDPOINT, OPENSHELL_GATEWAY, OPENSHELL_WORKSPACE, RUNNER_TRACKING_ID, ...env } = inherited
  const call = (...args: string[]): AsyncResult<string> =>
    succeed(run('openshell', args, { env })).map(({ stdout }) => stdout)
  const dialect = memoize(() => call('--version').andThen((text) => dialectOf('the openshell program', text)))
  const gateways = memoize(() =>
    call('gateway', 'list', '-o', 'json').andThen((text) => readJson('list of gateways', Gateways, text)),
  )

  const selectedGateway = (): AsyncResult<string> =>
    OPENSHELL_GATEWAY
      ? okAsync(OPENSHELL_GATEWAY)
      : dialect()
          .andThen(gateways)
          .andThen((all) => {
            const active = all.find((gateway) => gateway.active)
            const next = 'Set openshell.gateway in a Host document, or run "openshell gateway select".'
            return active ? ok(active.name) : err(problem('gateway.unselected', 'no gateway is selected', next))
          })
  const hasSsh = memoize(() =>
    run('ssh', ['-V'], { env })
      .map(() => true)
      .orElse(({ code }) => ok(code !== 'program.missing')),
  )
  return { env, dialect, gateways, selectedGateway, hasSsh }
}

/** The CLI, bound to one gateway and workspace. */
export class Cli {
  readonly host: OpenShellHost
  readonly gateway: string
  readonly scope: string[]
  readonly #tokenFile: string

  constructor(host: OpenShellHost, { gateway, workspace }: Location) {
    this.host = host
    this.gateway = gateway
    this.scope = ['-g', gateway, '--workspace', workspace]
    this.#tokenFile = getTokenFile(gateway, host.env)
  }

  /** Must precede each start of the CLI on this gateway. It does nothing unless an OIDC token is about to expire. */
  refreshLogin(): AsyncResult<void> {
    const refresh = (): AsyncResult<Finished> => run('openshell', [...this.scope, 'status'], { env: this.host.env })
    return ResultAsync.fromSafePromise(ensureFreshToken(this.#tokenFile, refresh))
  }

  /** Leaves the exit status to the caller. */
  raw(args: string[], options: RunOptions = {}): AsyncResult<Finished> {
    const env = { ...this.host.env, ...options.env }
    return retryTransient(() =>
      this.refreshLogin().andThen(() => run('openshell', [...this.scope, ...args], { ...options, env })),
    )
  }

  call(args: string[], options?: RunOptions): AsyncResult<Finished> {
    return succeed(this.raw(args, options), this.gateway).mapErr((why) =>
      explainLostConnection(why, dirname(this.#tokenFile)),
    )
  }

  /** For a call in which OpenShell runs ssh. It finds ours, which reads no configuration of the user's. */
  withSsh<T>(call: (env: NodeJS.ProcessEnv) => AsyncResult<T>): AsyncResult<T> {
    const PATH = `${asset('dist', 'bin')}${delimiter}${this.host.env.PATH ?? ''}`
    return this.host.hasSsh().andThen((found) => (found ? call({ PATH }) : errAsync(SSH_MISSING)))
  }

  json<T extends TSchema>(what: string, schema: T, args: string[]): AsyncResult<Static<T>> {
    return this.call([...args, '-o', 'json']).andThen(({ stdout }) => readJson(what, schema, stdout))
  }

  /** Every page of a list. */
  all<T extends TSchema>(key: string, item: T, args: string[]): AsyncResult<Static<T>[]> {
    const page = (position: { offset: number; token?: string }): AsyncResult<Finished> =>
      this.host.dialect().andThen((dialect) => this.call([...args, ...dialect.page(position), '-o', 'json']))
    return safeTry(async function* () {
      const all: Static<T>[] = []
      for (let token: string | undefined, pages = 0; pages < 10_000; pages++) {
        const read = yield* readPage(key, item, (yield* page({ offset: all.length, token })).stdout)
        all.push(...read.items)
        token = read.token
        if (token === undefined ? read.items.length < PAGE_SIZE : token === '') return ok(all)
      }
      return err(problem('openshell.unreadable', `OpenShell's list of ${key} does not end`))
    })
  }
}

export function succeed(call: AsyncResult<Finished>, gateway?: string): AsyncResult<Finished> {
  return call
    .mapErr((why) => {
      const next = 'Install OpenShell 0.0.111 or later. To try sandkeeper without it, set "runtime: local" in a Host.'
      return why.code === 'program.missing' ? problem('openshell.missing', why.message, next) : why
    })
    .andThen((finished) => (finished.exitCode === 0 ? okAsync(finished) : errAsync(failure(finished.stderr, gateway))))
}
