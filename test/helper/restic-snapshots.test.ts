// A damaged or missing snapshot, on the restic on PATH. Before 0.20 restic skips one, and from then on it fails.
import * as fs from 'node:fs'
import { dirname, join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { failureOf, getUnreadableSnapshot } from '../../controller/backups/failures.ts'
import { backupsWithRestic } from '../../controller/backups/with-restic.ts'
import { realDisk } from '../../controller/state/disk.ts'
import { homeWith } from '../support/home.ts'
import { must } from '../support/must.ts'
import { hasRestic } from '../support/restic.ts'

async function createRepository(backupCount, env = {}) {
  const home = homeWith({ 'memory.md': 'words' })
  const backups = backupsWithRestic(realDisk(home.state), { PATH: process.env.PATH, ...env })
  const repository = { location: join(dirname(home.state), 'repository'), password: 'test-password', env: {} }
  async function createBackup(sequence) {
    const identity = { sandbox: 'a', host: 'one', lineage: 'first', generation: 1, sequence, taken: 1e12 + sequence }
    const about = { ...identity, agent: 'hermes', occasion: 'manual', ports: {}, formerly: [] }
    const facts = { ports: {}, owned: { keys: [], files: [] }, spec: home.desired }
    return (await must(backups.create(repository, { about, facts, from: { runtime: home.runtime }, sound: [] }))).backup
      .id
  }
  await must(backups.open(repository))
  const ids = []
  for (let sequence = 1; sequence <= backupCount; sequence++) ids.push(await createBackup(sequence))
  const listIds = async () => (await must(backups.open(repository))).map(({ id }) => id)
  return {
    backups,
    repository,
    ids,
    createBackup,
    listIds,
    getFile: (id) => join(repository.location, 'snapshots', id),
  }
}

describe.skipIf(!hasRestic)('with the real restic', () => {
  test('damaged snapshots stop no new backup, and a list for a recovery still reports them', async () => {
    const { backups, repository, ids, createBackup, listIds, getFile } = await createRepository(1)
    for (const id of ['a'.repeat(64), 'b'.repeat(64)]) fs.writeFileSync(getFile(id), 'not a snapshot'.repeat(10))
    expect(await listIds()).toEqual(ids)
    const added = await createBackup(2)
    expect(await listIds()).toEqual([...ids, added])
    expect((await backups.list(repository)).error.code).toBe('backup.corrupt')
  })

  test('forget removes the other snapshots when some are already gone', async () => {
    const { backups, repository, ids, listIds, getFile } = await createRepository(3)
    fs.rmSync(getFile(ids[0]))
    await must(backups.forget(repository, ids.slice(0, 2), 1e12))
    await must(backups.forget(repository, ids.slice(0, 2), 1e12))
    expect(await listIds()).toEqual([ids[2]])
  })

  test("RESTIC_HOST in the user's shell hides no backup", async () => {
    const { ids, listIds } = await createRepository(1, { RESTIC_HOST: 'another' })
    expect(await listIds()).toEqual(ids)
  })
})

test('a wrong password is named without exit status 12, which restic 0.17.0 lacks', () => {
  expect(failureOf('/repository', 1, ['Fatal: wrong password or no key found']).code).toBe('backup.wrong-password')
})

test.each([
  ['ciphertext verification failed', '0123abcd'],
  ['dial tcp 127.0.0.1:8000: connect: connection refused', undefined],
  ['open /repository/snapshots/0123abcd: permission denied', undefined],
])('a snapshot that fails to load with "%s" is skipped as %s', (cause, expected) => {
  const failure = failureOf('/repository', 1, [`failed to load snapshot 0123abcd: ${cause}`])
  expect(getUnreadableSnapshot(failure)).toBe(expected)
})
