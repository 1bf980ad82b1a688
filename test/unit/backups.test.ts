import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { stringify } from 'yaml'
import { failureOf, retryDelayOf } from '../../controller/backups/failures.ts'
import { readBackup } from '../../controller/backups/format.ts'
import { parseBackups } from '../../controller/backups/tags.ts'
import { loadSpecs } from '../../controller/sources/specs/load.ts'
import { writeTar } from '../../agents/archive/tar.ts'
import { expiredBackups } from '../../reconcilers/model/backup-retention.ts'
import { backupsOf } from '../../reconcilers/model/backup.ts'
import { folderWith } from '../support/folder.ts'
import { host } from '../support/project.ts'

const backup = (id, more = {}) => ({
  ...{ id, sandbox: 'a', host: 'one', lineage: 'first', occasion: 'scheduled', damaged: false, formerly: [] },
  taken: Date.parse(`${id}Z`) || 0,
  ...more,
})
const ids = (backups) => backups.map(({ id }) => id)

test.each([
  [{ last: 2 }, ['2030-02-04T10:30', '2030-02-04T11:00']],
  [{ hourly: 2 }, ['2030-02-04T10:30', '2030-02-04T11:00']],
  [{ daily: 3 }, ['2030-01-31T09:00', '2030-02-03T23:59', '2030-02-04T11:00']],
  [{ weekly: 2 }, ['2030-02-03T23:59', '2030-02-04T11:00']],
  [{ last: 1, monthly: 2 }, ['2030-01-31T09:00', '2030-02-04T11:00']],
  [{ yearly: 9 }, ['2029-12-31T09:00', '2030-02-04T11:00']],
])('keep %j keeps %j', (keep, kept) => {
  const times = ['2029-12-31T09:00', '2030-01-31T09:00', '2030-02-03T23:59', '2030-02-04T10:00', '2030-02-04T10:30']
  const expired = ids(
    expiredBackups(
      times.map((time) => backup(time)),
      backup('2030-02-04T11:00'),
      keep,
    ),
  )
  expect([...times, '2030-02-04T11:00'].filter((time) => !expired.includes(time))).toEqual(kept)
})

test('retention touches only what the new backup stands in for, whatever the clocks said', async () => {
  const any = fc.record({
    sandbox: fc.constantFrom('a', 'b'),
    host: fc.constantFrom('one', 'two'),
    lineage: fc.constantFrom('first', 'second'),
    occasion: fc.constantFrom('manual', 'scheduled', 'move', 'claim'),
    damaged: fc.boolean(),
    taken: fc.nat(),
  })
  const property = fc.property(fc.array(any, { minLength: 40 }), (all) => {
    const earlier = all.map((each, at) => backup(`${at}`, each))
    const own = earlier.filter((each) =>
      /^a one first false (?!move)/.test(
        `${each.sandbox} ${each.host} ${each.lineage} ${each.damaged} ${each.occasion}`,
      ),
    )
    expect(expiredBackups(earlier, backup('newest'), { last: 2 })).toEqual(own.slice(0, -1))
  })
  await fc.assert(property, { seed: 1, numRuns: 50 })
})

test("a renamed sandbox has its old name's backups, and none of another sandbox that had that name", () => {
  const all = [
    backup('stranger', { lineage: 'other' }),
    backup('old'),
    backup('new', { sandbox: 'b', formerly: ['a'] }),
  ]
  expect(ids(backupsOf(all, 'b'))).toEqual(['old', 'new'])
  expect(ids(backupsOf(all.slice(0, 2), 'b', 'old'))).toEqual(['old'])
})

test('other snapshots in the repository are ignored, and one of ours with strange tags is an error', () => {
  const listing = (...tags) => JSON.stringify([{ id: 'a'.repeat(64), time: '2030-01-01T00:00:00Z', tags }])
  expect(parseBackups(listing('sandkeeper', 'sandbox=a'))._unsafeUnwrap()).toEqual([])
  expect(parseBackups(listing('sandkeeper-backup=1', 'sandbox=a'))._unsafeUnwrapErr()).toMatch(/^snapshot aaaaaaaa has/)
})

test('a backup in a newer format, or one without its end, is refused', async () => {
  const tarOf = (head) => {
    const text = Buffer.from(JSON.stringify(head))
    return writeTar([{ path: 'backup.json', type: 'file', size: text.length, body: [text] }])
  }
  await expect(readBackup(tarOf({ version: 2 }))).rejects.toThrow('format version 2, from a newer sandkeeper')
  const spec = { name: 'a', agent: 'echo', manifest: { home: '/sandbox/.echo' } }
  const { entries, findings } = await readBackup(tarOf({ version: 1, ports: {}, owned: { keys: [], files: [] }, spec }))
  for await (const entry of entries) expect.unreachable(entry.path)
  expect(findings).toThrow('it does not end with findings.json')
})

test.each([
  [
    'backup.unreachable',
    'Stat(<config/>) returned error, retrying after 3.25s: dial tcp 192.0.2.1:443: connect: connection refused',
  ],
  ['backup.unreachable', 'Save(<lock/1a2b>) returned error, retrying after 1m2.5s: unexpected HTTP response (503)'],
  ['backup.full', 'Fatal: unable to save snapshot: write /r/data/1a/1a2b-tmp-1: no space left on device'],
  ['backup.denied', 'Fatal: unable to open config file: Stat: Access Denied.'],
  ['backup.corrupt', 'Load(<data/bb895283e8>, 199, 0) failed: open /r/data/bb/bb89: no such file or directory'],
  ['backup.corrupt', 'Load(<data/bb895283e8>, 199, 0) failed: file is too short'],
  [
    'backup.no-repository',
    'Stat(<config/>) returned error, retrying after 4s: Stat: The specified bucket does not exist',
  ],
  ['backup.no-restic', 'unknown flag: --stdin-from-command'],
  ['backup.failed', 'Fatal: something new'],
])('%s: %s', (code, line) => {
  const { message, ...why } = failureOf('/r', 1, [line])
  expect([why.code, message]).toEqual([code, expect.not.stringMatching(/retrying after|Fatal/)])
})

test("restic's pauses are read in each of its units", () => {
  const delays = ['806.5ms', '3.25s', '1m2.5s'].map((pause) =>
    retryDelayOf(`Stat() returned error, retrying after ${pause}: no`),
  )
  expect(delays).toEqual([806.5, 3250, 62_500])
})

async function load(fields) {
  const backup = { repository: '/backups', password: { fromEnv: 'PASSWORD' }, ...fields }
  const folder = folderWith({ 'host.yaml': stringify(host({ backup })) })
  return { folder, ...(await loadSpecs([folder])) }
}

test.each([
  [{ repository: 'rest:https://me:hunter2@backups.example.com/' }, 'has a password in its URL'],
  [{ repository: 'https://s3.example.com/agents' }, 'no kind of repository "https"'],
  [{ repository: '/backups\n' }, 'white space at one end'],
  ...['sftp:-oA=b:/x', 'sftp:me@-oA=b:/x', 'sftp://-oA=b/x', 'sftp://me@[-oA=b]/x'].map((repository) => [
    { repository },
    'starts with "-"',
  ]),
  [{ password: 'hunter2' }, 'secret'],
  [{ env: { AWS_SECRET_ACCESS_KEY: 'hunter2' } }, 'is a secret'],
  [{ env: { RESTIC_PASSWORD_COMMAND: 'id' } }, "no variable of restic's storage"],
  [{ env: { PATH: '/tmp' } }, "no variable of restic's storage"],
  [{ every: '0s' }, 'too short'],
  [{ keep: {} }, 'nothing to keep'],
  [{ keep: { last: 0 } }, 'last'],
])('%j is refused', async (fields, message) => {
  const { problems } = await load(fields)
  expect(problems).toMatchObject([
    { severity: 'error', message: expect.stringContaining(message), at: { line: expect.any(Number) } },
  ])
  expect(JSON.stringify(problems)).not.toContain('hunter2')
})

test("a folder is relative to the Host's file, and any other repository stays as it is written", async () => {
  const { folder, host: near } = await load({ repository: 'local:backups', env: { AWS_DEFAULT_REGION: 'eu-west-1' } })
  expect(near.backup.repository).toBe(`${folder}/backups`)
  const repository = 'sftp://me@backups.example.com:2222//srv/agents'
  expect(await load({ repository })).toMatchObject({ problems: [], host: { backup: { repository } } })
})
