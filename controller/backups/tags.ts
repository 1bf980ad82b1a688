// What a list needs to know of a backup is in the tags of restic's snapshot, each as KEY=VALUE.
import { type Static, Type } from 'typebox'
import { err, ok, Result } from 'neverthrow'
import { type Backup, BackupOccasion, inOrder, shortId } from '../../reconcilers/model/backup.ts'
import { conform, parseJson } from '../util/format.ts'
import { VERSION } from './format.ts'

/** Tells our snapshots from others in the repository. Its value is the format's version. */
const MARK = 'sandkeeper-backup'

const Name = Type.String({ pattern: '^[\\w.-]+$' })
const Count = Type.String({ pattern: '^\\d{1,15}$' })
const Tags = Type.Object({
  sandbox: Name,
  lineage: Name,
  generation: Count,
  sequence: Count,
  occasion: BackupOccasion,
  agent: Name,
  from: Type.Optional(Name),
  to: Type.Optional(Name),
  damaged: Type.Optional(Type.Literal('true')),
})
const Sizes = Type.Object({ total_bytes_processed: Type.Number(), data_added_packed: Type.Number() })
const Snapshots = Type.Array(
  Type.Object({
    id: Type.String({ pattern: '^[0-9a-f]{64}$' }),
    time: Type.String(),
    hostname: Type.Optional(Type.String()),
    tags: Type.Optional(Type.Array(Type.String())),
    summary: Type.Optional(Sizes),
  }),
)
const Summary = Type.Object({ ...Sizes.properties, snapshot_id: Type.String() })

/** The arguments of `restic backup` that describe a backup. */
export function argumentsFor(backup: Omit<Backup, 'id' | 'bytes' | 'addedBytes'>): string[] {
  const { sandbox, host, lineage, sequence, taken, occasion, movedTo, agent, ports, formerly, damaged } = backup
  const { generation, previousHost: from } = backup
  const single = {
    [MARK]: VERSION,
    sandbox,
    lineage,
    generation,
    sequence,
    occasion,
    agent,
    from,
    to: movedTo,
    damaged,
  }
  const tags = [
    ...Object.entries(single).flatMap(([key, value]) =>
      value === undefined || value === false ? [] : `${key}=${value}`,
    ),
    ...Object.entries(ports).map(([name, port]) => `port=${name}:${port}`),
    ...formerly.map((name) => `formerly=${name}`),
  ]
  const time = new Date(taken).toISOString().replace('T', ' ').replace('Z', '')
  return [`--host=${host}`, `--time=${time}`, ...tags.map((tag) => `--tag=${tag}`)]
}

/** Reads the output of `restic snapshots --json`. One of ours that cannot be understood is an error. */
export function parseBackups(output: string): Result<Backup[], string> {
  return parseJson(output)
    .andThen((data) => conform(Snapshots, data))
    .map((all) => all.filter(({ tags }) => tags?.some((tag) => tag.startsWith(`${MARK}=`))))
    .andThen((ours) => Result.combine(ours.map(backupOf)))
    .map((backups) => backups.sort(inOrder))
}

function backupOf({
  id,
  time,
  hostname = '',
  tags = [],
  summary,
}: Static<typeof Snapshots>[number]): Result<Backup, string> {
  const pairs = tags.map((tag) => tag.split('=', 2) as [string, string])
  const every = (key: string): string[] => pairs.flatMap(([each, value]) => (each === key ? value : []))
  const read = conform(Tags, Object.fromEntries(pairs))
  if (read.isErr()) return err(`snapshot ${shortId(id)} has the tag ${read.error}`)
  const { sandbox, lineage, generation, sequence, occasion, agent, from, to, damaged } = read.value
  const ports = every('port').map((each) => each.split(':', 2))
  return ok({
    ...{ id, sandbox, host: hostname, lineage, sequence: Number(sequence), taken: Date.parse(time), occasion, agent },
    generation: Number(generation),
    previousHost: from,
    movedTo: to,
    ports: Object.fromEntries(ports.map(([name = '', port]) => [name, Number(port)])),
    formerly: every('formerly'),
    damaged: damaged !== undefined,
    bytes: summary?.total_bytes_processed ?? 0,
    addedBytes: summary?.data_added_packed ?? 0,
  })
}

/** Reads the last line of `restic backup --json`. */
export const parseSummary = (output: string): Result<Pick<Backup, 'id' | 'bytes' | 'addedBytes'>, string> =>
  parseJson(output.trim().split('\n').at(-1) ?? '')
    .andThen((data) => conform(Summary, data))
    .map((each) => ({ id: each.snapshot_id, bytes: each.total_bytes_processed, addedBytes: each.data_added_packed }))
