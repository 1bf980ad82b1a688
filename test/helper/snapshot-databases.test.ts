// SQLite files in snapshots, restores and carried copies.
import * as fs from 'node:fs'
import { describe, expect, test } from 'vitest'
import { openclaw } from '../../agents/catalog/openclaw/manifest.ts'
import { homeWith, noSqlite } from '../support/home.ts'
import { must } from '../support/must.ts'

const TABLE =
  "db.executescript('CREATE TABLE t(n); CREATE INDEX i ON t(n)'); db.execute('INSERT INTO t VALUES (?)', ['needle'])"
const ROWS = "print(db.execute('SELECT count(*) FROM t NOT INDEXED').fetchone()[0])"
const WAL = "db.executescript('PRAGMA journal_mode=wal; PRAGMA wal_autocheckpoint=0')"
const CHECK = "print(db.execute('PRAGMA integrity_check').fetchone()[0])"
const WITHOUT_SQLITE = ['env', 'PATH=/nonexistent']

const damage = (h, path) =>
  fs.writeFileSync(h.at(path), fs.readFileSync(h.at(path), 'latin1').replace('needle', 'noodle'), 'latin1')
const idsOf = async (h) => (await must(h.archives.list('a'))).map(({ id }) => id)

async function intoNew(h, file) {
  h.empty()
  await must(h.putBack(file, { keepLive: false }))
}

describe.skipIf(noSqlite)('a database', () => {
  test('with an index on a custom collation is saved with its rows', async () => {
    const h = homeWith()
    const collation = "db.create_collation('mine', lambda a, b: (a > b) - (a < b))"
    await h.sql('a.db', `${collation}; ${TABLE.replace('t(n)', 't(n COLLATE mine)')}`)
    await intoNew(h, (await h.take()).file)
    expect(await h.sql('a.db', `${collation}; ${ROWS}`)).toBe('1')
  })

  test.each(['helper', 'engine', 'carried'])(
    'with a hot journal is saved with its committed rows, from the %s',
    async (from) => {
      const h = homeWith()
      const spill =
        "db.executescript('PRAGMA cache_size=1; BEGIN'); db.executemany('INSERT INTO t VALUES (?)', [['x' * 999]] * 500)"
      await h.sql('a.db', `${TABLE}; ${spill}; os._exit(0)`)
      expect(fs.statSync(h.at('a.db-journal')).size).toBeGreaterThan(0)
      if (from === 'carried') await must(h.saveWorkspace('engine'))
      const { file, notes } = await h.take('manual', from)
      expect([await h.namesIn(file), notes]).toEqual([['data/a.db'], []])
      await intoNew(h, file)
      expect(await h.sql('a.db', ROWS)).toBe('1')
    },
  )

  test('under an exclusive lock is saved with its committed rows', async () => {
    const h = homeWith()
    const stop = await h.keepRunning(
      'a.db',
      `${TABLE}; db.executescript('BEGIN EXCLUSIVE; INSERT INTO t VALUES (2)'); print(); time.sleep(600)`,
    )
    const { file } = await h.take()
    await stop()
    await intoNew(h, file)
    expect(await h.sql('a.db', ROWS)).toBe('1')
  }, 60_000)

  test('that is locked and written without end costs the snapshot a bounded wait, and at most a warning', async () => {
    const h = homeWith({ rest: '' })
    const write = "while True: db.execute('UPDATE t SET n = random()'); time.sleep(0.001)"
    await h.keepRunning(
      'a.db',
      `db.executescript('PRAGMA locking_mode=exclusive; PRAGMA synchronous=off'); ${TABLE}; print()\n${write}`,
    )
    const { file, notes, unsound = [] } = await h.take()
    // On a busy machine the writer can pause for long enough to be copied at rest.
    expect(notes.some((note) => /^copied a.db as it is: .*locked/.test(note))).toBe(unsound.includes('a.db'))
    expect(await h.namesIn(file)).toEqual(expect.arrayContaining(['data/a.db', 'data/rest']))
  }, 60_000)

  test('in WAL mode under constant writes is saved sound, whatever its name and though the manifest names no SQLite', async () => {
    const h = homeWith({}, { manifest: { state: {} } })
    const write = "db.execute('INSERT INTO t VALUES (1), (-1)')"
    const stop = await h.keepRunning(
      '../chats',
      `${WAL}; ${TABLE}; ${write}; print()\nwhile True: ${write}; time.sleep(0.002)`,
    )
    const { file, notes } = await h.take()
    await stop()
    expect([await h.namesIn(file), notes]).toEqual([['workspace/chats'], []])
    await intoNew(h, file)
    expect(
      await h.sql('../chats', `${CHECK}; print(db.execute('SELECT count(*) > 2, total(n) FROM t').fetchone())`),
    ).toBe('ok\n(1, 0.0)')
  })

  test.skipIf(process.getBuiltinModule('node:sqlite'))(
    'is saved with its log and a warning where the image has no SQLite',
    async () => {
      const h = homeWith({}, { manifest: { state: {} }, wrap: WITHOUT_SQLITE })
      await h.sql('a.db', `${WAL}; ${TABLE}; os._exit(0)`)
      const { file, notes, damaged } = await h.take()
      expect([notes, damaged]).toEqual([[expect.stringContaining('copied a.db as it is')], false])
      h.wrap = []
      await intoNew(h, file)
      expect(await h.sql('a.db', ROWS)).toBe('1')
    },
  )

  test('that is restored or removed takes the live log with it', async () => {
    const h = homeWith()
    await h.sql('chats', `${WAL}; ${TABLE}`)
    const { file } = await h.take()
    await h.sql('chats', "db.execute('INSERT INTO t VALUES (2)'); os._exit(0)")
    await h.sql('later', `${WAL}; ${TABLE}; os._exit(0)`)
    await h.restore(file)
    expect([fs.readdirSync(h.at('.')), await h.sql('chats', ROWS)]).toEqual([['chats'], '1'])
  })

  test.each([
    ['fails its check', (h) => damage(h, 'state.db')],
    ['has lost its header', (h) => h.write({ 'state.db': 'nothing of the kind' })],
  ])('that %s marks the snapshot as damaged, and the last sound one is kept and mends it', async (_, spoil) => {
    const h = homeWith({}, { snapshots: { keep: 1 } })
    await h.sql('state.db', TABLE)
    const good = await h.take()
    spoil(h)
    await h.take()
    const bad = await h.take()
    expect(bad).toMatchObject({ damaged: true, worse: ['state.db'], notes: [expect.stringContaining('state.db')] })
    expect(await idsOf(h)).toEqual([good.id, bad.id])
    await h.restore(good.file)
    expect(await h.sql('state.db', CHECK)).toBe('ok')
  })

  test('that was never sound costs a warning, and no more', async () => {
    const h = homeWith()
    await h.sql('fixture.db', TABLE)
    damage(h, 'fixture.db')
    await h.take()
    expect(await h.take()).toMatchObject({
      damaged: false,
      unsound: ['fixture.db'],
      notes: [expect.stringContaining('fixture.db')],
    })
  })

  test.each([
    ['state.db', (h) => fs.rmSync(h.at('state.db'))],
    ['../app.db', (h) => damage(h, '../app.db')],
  ])('that is gone, or damaged beside the home, is named and keeps its last snapshot: %s', async (path, spoil) => {
    const h = homeWith({}, { snapshots: { keep: 1 } })
    await h.sql(path, TABLE)
    const good = await h.take()
    spoil(h)
    expect((await h.take()).notes).toEqual([expect.stringContaining(path.replace('..', ''))])
    const newest = await h.take()
    expect([await idsOf(h), newest.damaged]).toEqual([[good.id, newest.id], false])
  })
})

describe.skipIf(noSqlite)('the logins in a database', () => {
  const FILE = 'openclaw-agent.sqlite'
  const logIn = (token) =>
    `db.executescript("DELETE FROM auth_profile_store; INSERT INTO auth_profile_store VALUES ('${token}')")`
  const BOTH = `${ROWS}; print(db.execute('SELECT * FROM auth_profile_store').fetchall())`
  async function loggedIn() {
    const h = homeWith({}, { agent: openclaw, manifest: { state: { ...openclaw.manifest.state, sqlite: 'python3' } } })
    await h.sql(
      FILE,
      `${WAL}; ${TABLE}; db.execute('CREATE TABLE auth_profile_store(token)'); ${logIn('first-login')}; os._exit(0)`,
    )
    return h
  }

  test.each(['helper', 'engine', 'carried'])(
    'are in no snapshot from the %s, and a restore keeps the live ones',
    async (from) => {
      const h = await loggedIn()
      await must(h.saveWorkspace())
      const { file } = await h.take('manual', from)
      expect(await h.contentOf(file)).not.toContain('first-login')
      await h.sql(FILE, `${logIn('second-login')}; db.execute('DELETE FROM t'); os._exit(0)`)
      await h.restore(file)
      expect(await h.sql(FILE, BOTH)).toBe("1\n[('second-login',)]")
    },
  )

  test('go through a replace, and outlive the restore of a snapshot from before their database', async () => {
    const h = await loggedIn()
    await h.sh('mkdir ../away; mv * ../away')
    h.desired.snapshots.exclude = ['away']
    const { file } = await h.take()
    await h.sh('mv ../away/* .')
    await h.replace()
    await h.restore(file)
    expect(await h.sql(FILE, BOTH)).toBe("1\n[('first-login',)]")
  })

  test('keep a damaged database out of every snapshot but a last one, and a restore sets it aside', async () => {
    const h = await loggedIn()
    const good = await h.take()
    await h.sql(FILE, "db.execute('PRAGMA wal_checkpoint(truncate)')")
    fs.writeFileSync(h.at(FILE), 'no header at all', { flag: 'r+' })
    const bad = await h.take()
    expect([await h.namesIn(bad.file), bad.damaged, bad.notes]).toEqual([
      [],
      true,
      [expect.stringContaining(`left out ${FILE}`)],
    ])
    expect((await h.take('final')).notes).toEqual([expect.stringContaining('it may hold logins')])
    expect((await h.restore(good.file)).notes[0]).toContain(`could not keep the logins of ${FILE}`)
    expect([await h.sql(FILE, BOTH), await h.sh(`grep -c first-login ${FILE}.sandkeeper-kept*`)]).toEqual([
      '1\n[]',
      '1',
    ])
    expect(await h.contentOf((await h.take()).file)).not.toContain('first-login')
  })
})
