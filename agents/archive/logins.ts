// The rows of a database that are logins. A snapshot holds none, and a restore keeps the live ones.
import type { DatabaseLogins } from '../shared/manifest.ts'
import { runSql, sqlName, type SqlProgram, type SqlResult, sqlText } from './sql.ts'

interface Table {
  name: string
  definition: string
  columns: string[]
  /** Selects its logins. */
  where: string
}

/** The vacuum also clears free pages, where logins that were replaced long ago still lie. */
export function deleteLogins(file: string, logins: DatabaseLogins, program?: SqlProgram): SqlResult {
  const tables = findTables(file, logins, program)
  if (!Array.isArray(tables)) return tables
  const deletions = tables.map(({ name, where }) => `DELETE FROM ${sqlName(name)} WHERE ${where}`)
  return runSql({ file, statements: [...deletions, 'VACUUM'] }, program)
}

/** One transaction. The two databases may be of different releases of the agent, so only shared columns are copied. */
export function copyLogins(from: string, to: string, logins: DatabaseLogins, program?: SqlProgram): SqlResult {
  const [sources, targets] = [findTables(from, logins, program), findTables(to, logins, program)]
  if (!Array.isArray(sources)) return sources
  if (!Array.isArray(targets)) return targets
  const copies = sources.flatMap(({ name, definition, columns, where }) => {
    const target = targets.find((each) => each.name === name)
    const shared = columns.filter((column) => !target || target.columns.includes(column)).map(sqlName)
    const table = sqlName(name)
    return [
      target ? `DELETE FROM main.${table} WHERE ${where}` : definition,
      `INSERT INTO main.${table} (${shared.join()}) SELECT ${shared.join()} FROM live.${table} WHERE ${where}`,
    ]
  })
  // A login for something that the restored database does not have would break a foreign key.
  const orphans = sources
    .filter(({ definition }) => /\bREFERENCES\b/i.test(definition) && !/WITHOUT\s+ROWID/i.test(definition))
    .map(({ name }) => {
      const broken = `SELECT k.rowid FROM pragma_foreign_key_check(${sqlText(name)}, 'main') k`
      return `DELETE FROM main.${sqlName(name)} WHERE rowid IN (${broken})`
    })
  const statements = [`ATTACH ${sqlText(from)} AS live`, 'BEGIN', ...copies, ...orphans, 'COMMIT']
  return runSql({ file: to, statements }, program)
}

function findTables(file: string, logins: DatabaseLogins, program?: SqlProgram): Table[] | SqlResult {
  const { tables = [], rows = [] } = logins
  const names = [...tables, ...rows.map(({ table }) => table)].map((pattern) => `t.name GLOB ${sqlText(pattern)}`)
  const query = `SELECT name, sql, (SELECT json_group_array(c.name) FROM pragma_table_info(t.name) c)
    FROM sqlite_master t WHERE type = 'table' AND (${['0', ...names].join(' OR ')})`
  const found = runSql({ file, statements: [query] }, program)
  if ('fault' in found) return found
  return found.rows.map(([name = '', definition = '', columns = '[]']) => {
    const some = rows
      .filter(({ table }) => table === name)
      .flatMap(({ column, values }) => values.map((value) => `${sqlName(column)} GLOB ${sqlText(value)}`))
    return { name, definition, columns: JSON.parse(columns) as string[], where: some.join(' OR ') || '1' }
  })
}
