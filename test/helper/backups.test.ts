// The real restic and the real helper, on a Hermes home.
import * as fs from 'node:fs'
import { dirname, join } from 'node:path'
import { buffer } from 'node:stream/consumers'
import { describe, expect, onTestFinished, test } from 'vitest'
import { PATIENCE } from '../../controller/backups/restic.ts'
import { backupsWithRestic } from '../../controller/backups/with-restic.ts'
import { realDisk } from '../../controller/state/disk.ts'
import { folderWith } from '../support/folder.ts'
import { homeWith, noSqlite } from '../support/home.ts'
import { must } from '../support/must.ts'
import { hasRestic, resticOn, restServer } from '../support/restic.ts'
import { until } from '../support/until.ts'

const password = 'the-repository-password'
const env = { PATH: process.env.PATH, RESTIC_PASSWORD_FILE: '/of/another/repository' }
const codeOf = async (attempt) => (await attempt)._unsafeUnwrapErr().code
const about = {
  ...{ sandbox: 'a', host: 'one', lineage: 'first', generation: 1, sequence: 1, taken: 1e12 + 1, agent: 'hermes' },
  ...{ occasion: 'manual', ports: { api: 8642 }, formerly: [] },
}
const requestFor = (h, more = {}) => ({
  about,
  facts: { serverKey: 'key', ports: about.ports, owned: { keys: [], files: [] }, spec: h.desired },
  from: { runtime: h.runtime },
  sound: [],
  ...more,
})

describe.skipIf(!hasRestic)('with the real restic', () => {
  test.skipIf(noSqlite)('a backup brings back everything, and says when a database is no longer sound', async () => {
    const h = homeWith({
      '.env': 'TOKEN=known-secret\n',
      'auth.json': '{}',
      'cache/a': 'a',
      '../.ssh/id_rsa': 'key',
      '../app/.git/config': 'url = https://me:long-password@git.test/a',
    })
    await h.sh('ln -s /usr/bin/env link; printf x > "$(printf "caf\\351")"; chmod 640 .env')
    const before = h.tree()
    const script =
      'db.execute("pragma journal_mode=wal"); db.execute("create table t as select 42"); print(); time.sleep(600)'
    const stop = await h.keepRunning('state.db', script)
    const backups = backupsWithRestic(realDisk(h.state), env)
    const repository = { location: join(dirname(h.state), 'repository'), password, env: {} }
    await must(backups.open(repository))
    const moved = { ...about, occasion: 'move', movedTo: 'two', previousHost: 'zero', formerly: ['old', 'older'] }
    const first = await must(backups.create(repository, requestFor(h, { about: moved })))
    expect(first).toMatchObject({ sound: ['state.db'], notes: [], backup: { ...moved, damaged: false } })

    await stop()
    await h.sh('rm state.db-*; echo garbage > state.db')
    const second = await must(
      backups.create(repository, requestFor(h, { about: { ...about, sequence: 2 }, sound: first.sound })),
    )
    expect(second).toMatchObject({ worse: ['state.db'], backup: { damaged: true } })
    expect(await must(backups.list(repository))).toEqual([first.backup, second.backup])

    const { id } = first.backup
    const restore = async (name, clone) => {
      h.empty()
      const file = backups.fileFor(name, id)
      expect(await must(backups.fetch(repository, { id, file, name, clone }))).toMatchObject({ serverKey: 'key' })
      await must(h.putBack(file, { keepLive: false }))
    }
    await restore('a', false)
    expect(h.tree()).toEqual({ ...before, 'sandbox/.hermes/state.db': expect.any(String) })
    expect(await h.sql('state.db', 'print(db.execute("select * from t").fetchone())')).toBe('(42,)')
    await restore('b', true)
    expect(['state.db', '.env', 'auth.json'].filter((path) => fs.existsSync(h.at(path)))).toEqual(['state.db'])
    expect(h.read('../app/.git/config')).toMatch(/^url = https:\/\/me:SCRUBBED\w+@git.test\/a$/)
  })

  test('a cut stream, a lock, a full or a silent repository leave no backup, and are each named', async () => {
    const h = homeWith({ 'memory.md': 'words' })
    const folder = join(dirname(h.state), 'repository')
    const server = await restServer(folder)
    const repository = { location: server.url, password, env: {} }
    const impatient = (patience) => backupsWithRestic(realDisk(h.state), env, { ...PATIENCE, ...patience })
    const backups = impatient({ pause: 100, lock: 1 })
    await must(backups.open(repository))

    const guestStream = (...call) =>
      h.runtime.guestStream(...call).map(({ frame, output }) => ({
        frame,
        output: (async function* () {
          yield (await buffer(output)).subarray(0, -20)
          await until(() => fs.existsSync(join(folder, 'locks')) && fs.readdirSync(join(folder, 'locks')).length > 0)
        })(),
      }))
    expect(await codeOf(backups.create(repository, requestFor(h, { from: { runtime: { guestStream } } })))).toBe(
      'backup.failed',
    )

    server.fault = 'full'
    expect(await codeOf(backups.create(repository, requestFor(h)))).toBe('backup.full')
    server.fault = 'silent'
    expect(await codeOf(impatient({ quiet: 50, answer: 200 }).list(repository))).toBe('backup.unreachable')
    server.fault = undefined
    expect(await must(backups.list(repository))).toEqual([])

    // A check holds the repository for itself, and this one never hears back from it.
    const other = await restServer(folder)
    other.silentAbout = /index/
    const check = resticOn(other.url, password)(['check'], { reject: false })
    onTestFinished(() => void check.kill('SIGKILL'))
    await until(() => other.unanswered > 0)
    expect(await codeOf(backups.create(repository, requestFor(h)))).toBe('backup.locked')
    check.kill('SIGKILL')
    await check
    const { backup } = await must(backups.create(repository, requestFor(h)))

    fs.writeFileSync(join(folder, 'snapshots', backup.id), 'garbage')
    const newHost = backupsWithRestic(realDisk(join(h.state, 'of-another-host')), env)
    expect(await codeOf(newHost.list(repository))).toBe('backup.corrupt')
    fs.rmSync(folder, { recursive: true })
    expect([await codeOf(backups.open(repository)), fs.existsSync(folder)]).toEqual(['backup.missing', false])
  })

  test('sandboxes that come to a new folder at once all get its repository', async () => {
    const dir = folderWith({})
    const backups = backupsWithRestic(realDisk(join(dir, 'state')), env)
    const repository = { location: join(dir, 'new'), password, env: {} }
    const first = backups.open(repository)
    await until(() => fs.existsSync(join(dir, 'new/keys')))
    const all = [first, backups.open(repository), backups.list(repository)]
    expect(await Promise.all(all.map(must))).toEqual([[], [], []])
  })

  test('only a folder that is empty, or missing from one that exists, provably has no repository', async () => {
    const dir = folderWith({ 'lost-its-config/keys/a': 'key' })
    const backups = backupsWithRestic(realDisk(join(dir, 'state')), env)
    const at = (path) => ({ location: join(dir, path), password, env: {} })
    expect(await must(backups.list(at('new')))).toBeUndefined()
    expect(await codeOf(backups.open(at('lost-its-config')))).toBe('backup.missing')
    expect(await codeOf(backups.open(at('not-mounted/agents')))).toBe('backup.missing')
    expect(fs.readdirSync(dir)).toEqual(['lost-its-config'])
  })
})
