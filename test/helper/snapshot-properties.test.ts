// Any generated home survives a snapshot, a restore and a replace.
import { spawn } from 'node:child_process'
import * as fs from 'node:fs'
import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { IS_ROOT } from '../support/helper.ts'
import { homeWith, noSqlite } from '../support/home.ts'
import { must } from '../support/must.ts'
import { NOBODY } from '../support/not-root.ts'

const RUNS = Number(process.env.SANDKEEPER_TEST_HOMES ?? 12)

/** Names are bytes, written as Latin-1. */
const utf8 = (text) => Buffer.from(text).toString('latin1')
const name = fc
  .oneof(
    fc.constantFrom('a', 'b', ' ', '-rf', '__proto__', 'x\ny', '*', 'a (b)', 'a\\b', 'x-wal', 'data', 'n'.repeat(255)),
    fc.string({ unit: 'grapheme', minLength: 1, maxLength: 6 }).map(utf8),
    fc
      .uint8Array({ min: 1, minLength: 1, maxLength: 120, size: 'max' })
      .map((bytes) => Buffer.from(bytes).toString('latin1')),
  )
  .map((text) => text.replace(/[/\0]|^\.\.?$/g, '_'))

const mode = fc.oneof(fc.constantFrom(0, 0o444, 0o555, 0o1777, 0o2775), fc.integer({ min: 0, max: 0o7777 }))
const { folder } = fc.letrec((tie) => ({
  folder: fc.array(fc.tuple(name, tie('node')), { maxLength: 6 }).map((pairs) => [...new Map(pairs)]),
  node: fc.oneof(
    { maxDepth: 3 },
    fc.record({ bytes: fc.uint8Array({ maxLength: 1100, size: 'max' }), hole: fc.constantFrom(0, 0, 300_000), mode }),
    fc.record({ link: fc.oneof(fc.constantFrom('/usr/bin/python3', '../../..', '.'), name) }),
    fc.record({ hardLink: fc.constant(true) }),
    fc.record({ children: tie('folder'), mode }),
  ),
}))
const database = fc.record({
  journal: fc.constantFrom('delete', 'truncate', 'persist', 'memory', 'wal', 'off'),
  rows: fc.nat(300),
  dies: fc.boolean(),
})
const home = fc.record({
  inside: folder,
  beside: folder,
  databases: fc.array(database, { maxLength: noSqlite ? 0 : 2 }),
})

function plant(parent, children, first = {}) {
  for (const [each, { bytes, hole, link, hardLink, children: inner, mode }] of children) {
    const path = Buffer.concat([parent, Buffer.from(`/${each}`, 'latin1')])
    if (link) fs.symlinkSync(Buffer.from(link, 'latin1'), path)
    else if (inner) {
      fs.mkdirSync(path)
      plant(path, inner)
    } else if (hardLink && first.file) fs.linkSync(first.file, path)
    else {
      fs.writeFileSync(path, '')
      fs.truncateSync(path, hole ?? 0)
      fs.appendFileSync(path, bytes ?? '')
      first.file ??= path
    }
    if (IS_ROOT && fs.lstatSync(path).uid !== NOBODY) fs.lchownSync(path, NOBODY, NOBODY)
    if (mode !== undefined) fs.chmodSync(path, mode)
  }
}

async function populate(h, { inside, beside, databases }, prefix) {
  plant(Buffer.from(h.at('.')), inside)
  plant(Buffer.from(h.at('..')), beside)
  for (const [at, { journal, rows, dies }] of databases.entries()) {
    const insert = (count) => `db.executemany('INSERT INTO t VALUES (?)', [['x' * 500]] * ${count})`
    // Without a journal on disk, SQLite itself does not survive a death within a transaction.
    const open = ['memory', 'off'].includes(journal) ? '' : `db.execute('BEGIN'); ${insert(200)};`
    const setUp = `db.executescript('PRAGMA journal_mode=${journal}; PRAGMA synchronous=off; PRAGMA cache_size=1; CREATE TABLE t(n)')`
    await h.sql(`${prefix}${at}.db`, `${setUp}; ${insert(rows)}; ${dies ? `${open} os._exit(0)` : ''}`)
  }
}

/** A database counts by its rows, and the file that keeps changing not at all. */
const filesOf = (h) =>
  Object.entries(h.tree())
    .filter(([path]) => !/\/(\w+\d\.db(-\w+)?|changing)$/.test(path))
    .sort()
const COUNT =
  "print(*db.execute('PRAGMA integrity_check').fetchone(), *db.execute('SELECT count(*) FROM t').fetchone())"

test('any home survives a snapshot, a restore over any other, and a replace', async () => {
  const origin = fc.constantFrom('helper', 'carried', ...(IS_ROOT ? ['engine'] : []))
  const survives = async (saved, later, from) => {
    const h = homeWith({ changing: '' })
    await populate(h, saved, 'saved')
    const files = filesOf(h)
    const expectAll = async () => {
      expect(filesOf(h)).toEqual(files)
      for (const [at, { rows }] of saved.databases.entries())
        expect(await h.sql(`saved${at}.db`, COUNT)).toBe(`ok ${rows}`)
    }

    const rewrite = `while :; do head -c 300000 /dev/urandom > changing; done`
    const writer = from === 'engine' ? undefined : spawn('sh', ['-c', rewrite], { cwd: h.at('.'), stdio: 'ignore' })
    const take = async () => (from === 'carried' && (await must(h.saveWorkspace())), h.take('manual', from))
    const { file } = await take().finally(() => writer?.kill('SIGKILL'))
    expect(filesOf(h)).toEqual(files)

    h.empty()
    await populate(h, later, 'later')
    await h.restore(file)
    await expectAll()
    await h.replace(from === 'engine' ? from : 'helper')
    await expectAll()
    h.close()
  }
  await fc.assert(fc.property(home, home, origin, survives), { seed: 15, numRuns: RUNS, endOnFailure: true })
})
