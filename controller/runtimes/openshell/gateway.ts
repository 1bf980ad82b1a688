import { type Static, Type } from 'typebox'
import { err, ok, safeTry } from 'neverthrow'
import { problem } from '../../../reconcilers/model/problem.ts'
import type { Location } from '../../../reconcilers/model/record.ts'
import type { AsyncResult } from '../../util/result.ts'
import type { Cli } from './cli.ts'
import { type Dialect, dialectOf } from './dialect.ts'

const Info = Type.Object({ version: Type.String(), compute_drivers: Type.Array(Type.Object({ name: Type.String() })) })
const Status = Type.Object({ version: Type.Optional(Type.String()) })

export interface Gateway {
  dialect: Dialect
  /** Absent where the gateway does not tell it. */
  version?: string
  /** Empty for a user who may not read the gateway's details. */
  drivers: string[]
  /** The compute drivers that run on this host. */
  localDrivers: string[]
}

/** Refuses a gateway whose version is unsupported, or of another line than the CLI's. */
export function gatewayOf(cli: Cli, { gateway }: Location): AsyncResult<Gateway> {
  const { host } = cli
  return safeTry(async function* () {
    const [asked, info, gateways] = await Promise.all([
      host.dialect(),
      cli.json('gateway info', Info, ['gateway', 'info']),
      host.gateways(),
    ])
    const dialect = yield* asked
    const remote = (yield* gateways).find((each) => each.name === gateway)?.is_remote
    if (info.isErr() && info.error.code.startsWith('gateway.')) return err(info.error)
    // A user who may not read the gateway's details is not given its engine either.
    const drivers = info.unwrapOr(undefined)?.compute_drivers.map(({ name }) => name) ?? []
    const { version } = info.isOk()
      ? info.value
      : await cli.json('status', Status, ['status']).unwrapOr<Static<typeof Status>>({})
    if (version === undefined) return ok({ dialect, drivers: [], localDrivers: [] })

    const own = yield* dialectOf(`gateway ${gateway}`, version)
    const { line } = own
    if (line !== dialect.line) {
      const message = `the openshell program is a ${dialect.line} release, and gateway ${gateway} is version ${version}`
      return err(
        problem('openshell.version', message, `The two do not work together. Install OpenShell ${line}'s CLI.`),
      )
    }
    return ok({ dialect: own, version, drivers, localDrivers: remote ? [] : drivers })
  })
}
