// Runs SQL with an SQLite that the image already has: Python's, or Node's.
import { spawnSync } from 'node:child_process'
import { statSync } from 'node:fs'

export type SqlProgram = 'python3' | 'node'

export interface SqlRequest {
  file: string
  statements: string[]
  readOnly?: boolean
  /** How long to wait for another connection's lock. */
  waitMs?: number
  /** After the statements, the database is copied to this file. */
  backupTo?: string
}

/** `rows` are those of the last statement. */
export type SqlResult = { rows: string[][] } | { fault: 'damaged' | 'other' | 'unavailable'; why: string }

// Each program reads a request from stdin and prints a result. It prints nothing where it has no SQLite.
const PROGRAMS: Record<SqlProgram, string[]> = {
  python3: [
    '-I',
    '-c',
    `import json, pathlib, sqlite3, sys
ask = json.load(sys.stdin.buffer)
try:
    uri = pathlib.Path(ask['file']).as_uri() + ('?mode=ro' if ask.get('readOnly') else '?mode=rw')
    db = sqlite3.connect(uri, uri=True, timeout=ask.get('waitMs', 0) / 1000, isolation_level=None)
    for statement in ask['statements']:
        rows = db.execute(statement).fetchall()
    if 'backupTo' in ask:
        copy = sqlite3.connect(ask['backupTo'])
        db.backup(copy)
        copy.close()
    db.close()
    print(json.dumps({'rows': rows}))
except sqlite3.Error as error:
    print(json.dumps({'fault': 'damaged' if type(error) is sqlite3.DatabaseError else 'other', 'why': str(error)}))`,
  ],
  node: [
    '-e',
    `const { DatabaseSync, backup } = require('node:sqlite')
const { file, statements, readOnly = false, waitMs = 0, backupTo } = JSON.parse(require('node:fs').readFileSync(0))
const run = async () => {
  const db = new DatabaseSync(file, { readOnly, enableForeignKeyConstraints: false })
  db.exec('PRAGMA busy_timeout = ' + waitMs)
  const rows = statements.map((statement) => db.prepare(statement).all()).pop().map(Object.values)
  if (backupTo) await backup(db, backupTo, { rate: 2 ** 30 })
  db.close()
  return { rows }
}
run()
  .catch(({ errcode, message }) => ({ fault: [11, 26].includes(errcode & 255) ? 'damaged' : 'other', why: message }))
  .then((result) => console.log(JSON.stringify(result)))`,
  ],
}

/** The agent's own SQLite goes first, since it is the one that is sure to read the agent's databases. */
export function runSql(request: SqlRequest, preferred: SqlProgram = 'python3'): SqlResult {
  const bytes = statSync(request.file, { throwIfNoEntry: false })?.size ?? 0
  // A minute, and a second more for each megabyte.
  const timeout = 60_000 + Math.ceil(bytes / 1000)
  for (const program of new Set<SqlProgram>([preferred, 'python3', 'node'])) {
    const { status, signal, stdout } = spawnSync(program, PROGRAMS[program], {
      input: JSON.stringify(request),
      timeout,
    })
    if (signal) return { fault: 'other', why: `${program} was ended by ${signal}` }
    if (status === 0) return JSON.parse(String(stdout)) as SqlResult
  }
  return { fault: 'unavailable', why: 'the image has neither python3 with sqlite3 nor node:sqlite' }
}

export const sqlText = (text: string): string => `'${text.replaceAll("'", "''")}'`
export const sqlName = (name: string): string => `"${name.replaceAll('"', '""')}"`
