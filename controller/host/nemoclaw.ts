// NemoClaw's registries, which we read and never write.
import { readdirSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'
import { type Static, Type } from 'typebox'
import { Result } from 'neverthrow'
import { problem } from '../../reconcilers/model/problem.ts'
import { tryAsync, type AsyncResult } from '../util/result.ts'
import { readIfPresent, unlessMissing } from '../state/disk.ts'
import { conform, parseJson } from '../util/format.ts'

const Port = Type.Optional(Type.Union([Type.Integer({ minimum: 1, maximum: 65535 }), Type.Null()]))
const PortOrNone = Type.Optional(Type.Union([Port, Type.Literal(0)]))
const Row = Type.Object({
  agent: Type.Optional(Type.Union([Type.String(), Type.Null()])),
  hermesApiPort: Port,
  dashboardPort: PortOrNone,
  hermesDashboardPort: PortOrNone,
  gatewayPort: Port,
  gatewayName: Type.Optional(Type.Union([Type.String(), Type.Null()])),
  stopped: Type.Optional(Type.Unknown()),
})
const NemoclawRegistry = Type.Object({
  sandboxes: Type.Optional(Type.Union([Type.Record(Type.String(), Row), Type.Null()])),
})

const FILE = 'sandboxes.json'
const NEXT = 'Fix or remove that file. Until then no new port is allocated, since any could be taken.'

export interface NemoclawEntry {
  name: string
  gateway: string
  row: Static<typeof Row>
}

export function readNemoclaw(env: NodeJS.ProcessEnv): AsyncResult<NemoclawEntry[]> {
  const root = join(env.HOME ?? homedir(), '.nemoclaw')
  const read = (): { gateway: string; file: string; text?: string }[] => {
    const entries = unlessMissing(() => readdirSync(join(root, 'gateways'), { withFileTypes: true })) ?? []
    const others = entries
      .filter((entry) => !entry.isFile())
      .map(({ name }) => ({ gateway: `nemoclaw-${name}`, file: join(root, 'gateways', name, FILE) }))
    return [{ gateway: 'nemoclaw', file: join(root, FILE) }, ...others].map((each) => ({
      ...each,
      text: readIfPresent(each.file),
    }))
  }
  return tryAsync('nemoclaw.unreadable', "could not read NemoClaw's registry", read, NEXT).andThen((files) =>
    Result.combine(
      files.map(({ gateway, file, text = '{}' }) =>
        parseJson(text)
          .andThen((data) => conform(NemoclawRegistry, data))
          .map(({ sandboxes }) =>
            Object.entries(sandboxes ?? {}).map(([name, row]) => ({ name, gateway: row.gatewayName ?? gateway, row })),
          )
          .mapErr((why) => problem('nemoclaw.unreadable', `NemoClaw's registry ${file} is corrupt: ${why}`, NEXT)),
      ),
    ).map((rows) => rows.flat()),
  )
}
