import * as fs from 'node:fs'
import { join } from 'node:path'
import { execa, execaSync } from 'execa'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { copyDatabase, keepLogins, loginsOf } from '../../agents/archive/sqlite.ts'
import { openclaw } from '../../agents/catalog/openclaw/manifest.ts'
import { folderWith } from '../support/folder.ts'
import { until } from '../support/until.ts'

const OPEN =
  'import json, os, sqlite3, sys, time\ndb = sqlite3.connect(sys.argv[1], isolation_level=None, timeout=30)\n'
const run = (file, script) => execaSync('python3', ['-c', OPEN + script, file], { reject: false })
const write = (file, sql) => expect(run(file, `db.executescript(${JSON.stringify(sql)})`).stderr).toBe('')
const query = (file, sql) => JSON.parse(run(file, `print(json.dumps(db.execute("${sql}").fetchall()))`).stdout)

async function hold(file, script, then = 'time.sleep(600)') {
  const child = execa('python3', ['-c', `${OPEN}${script}\nopen(sys.argv[1] + '.held', 'w')\n${then}`, file], {
    reject: false,
  })
  onTestFinished(() => void child.kill())
  await until(() => fs.existsSync(`${file}.held`))
}

const SPILL = `db.executescript('PRAGMA cache_size=1; CREATE TABLE t(n); INSERT INTO t VALUES (1); BEGIN EXCLUSIVE')
db.executemany('INSERT INTO t VALUES (?)', [('x' * 4000,)] * 200)`
const noPython = run(':memory:', '').failed
// The Node that OpenClaw runs on has node:sqlite, and ours may not.
const NODE = process.env.SANDKEEPER_TEST_OPENCLAW

describe.skipIf(noPython).each(['python3', ...(NODE ? ['node'] : [])])('with the SQLite of %s', (program) => {
  function database(name = 'a ?#é.db') {
    if (program === 'node') vi.stubEnv('PATH', `${NODE}:${process.env.PATH}`)
    onTestFinished(() => void vi.unstubAllEnvs())
    const [file, to] = [join(folderWith(), name), join(folderWith(), 'copy')]
    return { file, to, copy: (options) => copyDatabase(file, to, { program, waitMs: 20_000, ...options }) }
  }

  test.each(['delete', 'persist', 'wal'])('a database at rest in %s mode is copied byte for byte', (mode) => {
    const { file, to, copy } = database()
    write(file, `PRAGMA journal_mode=${mode}; CREATE TABLE t(n); INSERT INTO t VALUES (1)`)
    const beside = fs.readdirSync(join(file, '..'))
    expect(copy()).toEqual({ outcome: 'sound' })
    expect(fs.readFileSync(to).equals(fs.readFileSync(file))).toBe(true)
    expect(fs.readdirSync(join(file, '..'))).toEqual(beside)
  })

  test('an index on a custom collation is no damage', () => {
    const { file, to, copy } = database()
    run(
      file,
      `db.create_collation('mine', lambda a, b: (a < b) - (a > b))
db.executescript("CREATE TABLE t(n); CREATE INDEX i ON t(n COLLATE mine); INSERT INTO t VALUES ('a'), ('b')")`,
    )
    expect(copy()).toEqual({ outcome: 'sound' })
    expect(query(to, 'SELECT n FROM t NOT INDEXED')).toEqual([['a'], ['b']])
  })

  test('a hot journal gives the committed rows, and stays where it is', () => {
    const { file, to, copy } = database()
    run(file, `${SPILL}\nos._exit(1)`)
    expect(copy()).toEqual({ outcome: 'sound' })
    expect([fs.existsSync(`${file}-journal`), fs.existsSync(`${to}-journal`)]).toEqual([true, false])
    expect(query(to, 'SELECT n FROM t')).toEqual([[1]])
  })

  test('an exclusive lock gives the committed rows', async () => {
    const { file, to, copy } = database()
    await hold(file, SPILL)
    expect(copy({ waitMs: 0 })).toEqual({ outcome: 'sound' })
    expect(query(to, 'SELECT n FROM t')).toEqual([[1]])
  })

  test('a writer that never lets go is given up on', async () => {
    const { file, to, copy } = database()
    await hold(file, SPILL, `while True: db.execute('UPDATE t SET n = randomblob(4000) WHERE rowid > 1')`)
    const copied = copy({ waitMs: 200 })
    // A busy machine can hold the writer still for long enough to copy its files.
    if (copied.outcome === 'sound') expect(query(to, 'SELECT n FROM t')).toEqual([[1]])
    else expect(copied).toEqual({ outcome: 'locked', why: 'database is locked' })
  })

  test.each(['delete', 'truncate', 'wal'])('constant writes in %s mode give whole transactions', async (mode) => {
    const { file, to, copy } = database()
    const pair = `db.executescript('BEGIN; INSERT INTO t VALUES (1); INSERT INTO t VALUES (-1); COMMIT')`
    const setUp = `db.executescript('PRAGMA journal_mode=${mode}; PRAGMA synchronous=off; CREATE TABLE t(n)')\n${pair}`
    await hold(file, setUp, `while True: ${pair}; time.sleep(0.003)`)
    expect(copy()).toEqual({ outcome: 'sound' })
    expect(query(to, 'SELECT sum(n), count(*) > 0 FROM t')).toEqual([[0, 1]])
  })

  test('damage is told', () => {
    const { file, copy } = database()
    write(file, 'CREATE TABLE t(n); INSERT INTO t VALUES (zeroblob(20000))')
    fs.writeFileSync(file, fs.readFileSync(file).fill(0xff, 4096, 8192))
    expect(copy().outcome).toBe('damaged')
  })

  test("OpenClaw's logins are in no byte of a copy, and a restore keeps the live ones", () => {
    const { file, to, copy } = database('openclaw.sqlite')
    const logins = loginsOf('state/openclaw.sqlite', openclaw.manifest.state.databaseLogins)
    write(
      file,
      `PRAGMA secure_delete=off; CREATE TABLE mcp_oauth_stores(token); CREATE TABLE config_machine_state(state_key, value);
       INSERT INTO mcp_oauth_stores VALUES (printf('%.9000c', 'x') || 'login-0'); UPDATE mcp_oauth_stores SET token = 'login-1';
       INSERT INTO config_machine_state VALUES ('authProfiles.store', 'login-2'), ('theme', 'saved');
       CREATE TABLE workers(id PRIMARY KEY); INSERT INTO workers VALUES (1);
       CREATE TABLE worker_environment_credentials(id REFERENCES workers)`,
    )
    expect(copy({ logins })).toEqual({ outcome: 'sound' })
    expect(fs.readFileSync(to, 'latin1')).not.toContain('login-')

    write(
      file,
      `UPDATE config_machine_state SET value = 'live'; ALTER TABLE mcp_oauth_stores ADD COLUMN later;
       CREATE TABLE device_identities(id); INSERT INTO device_identities VALUES ('new');
       INSERT INTO workers VALUES (2); INSERT INTO worker_environment_credentials VALUES (2), (1)`,
    )
    expect(keepLogins(file, to, { program, logins })).toBeUndefined()
    expect(query(to, 'SELECT * FROM mcp_oauth_stores, device_identities')).toEqual([['login-1', 'new']])
    expect(query(to, 'SELECT * FROM worker_environment_credentials')).toEqual([[1]])
    expect(query(to, 'SELECT * FROM config_machine_state ORDER BY 1')).toEqual([
      ['authProfiles.store', 'live'],
      ['theme', 'saved'],
    ])

    fs.writeFileSync(file, 'no database')
    expect(keepLogins(file, to, { program, logins })).toMatch(/not a database/)
    expect(fs.readdirSync(join(to, '..'))).toEqual(['copy'])
  })
})

test.skipIf(noPython)('without any SQLite, only a database that has no log is sound', () => {
  const [rest, hot] = [join(folderWith(), 'a'), join(folderWith(), 'b')]
  write(rest, 'CREATE TABLE t(n)')
  run(hot, `${SPILL}\nos._exit(1)`)
  vi.stubEnv('PATH', folderWith())
  onTestFinished(() => void vi.unstubAllEnvs())
  const outcomes = [rest, hot].map((file) => copyDatabase(file, `${file}.copy`, { waitMs: 0 }).outcome)
  expect(outcomes).toEqual(['sound', 'unavailable'])
})
