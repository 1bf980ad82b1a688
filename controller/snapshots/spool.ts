// Where no helper runs, databases arrive as plain files, in any order with their logs. They are copied on this host.
import { createReadStream, mkdtempSync, rmSync, statSync } from 'node:fs'
import { writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { databaseOf, Databases } from '../../agents/archive/databases.ts'
import type { Entries, Entry } from '../../agents/archive/entry.ts'
import type { DatabaseRules, Remark } from '../../agents/shared/protocol.ts'
import { compare, digestOf } from '../../reconcilers/model/values.ts'

const MAGIC = Buffer.from('SQLite format 3\0')

/** Yields the entries, with each SQLite database as a consistent copy where one can be made. */
export async function* withSoundDatabases(
  entries: Entries,
  rules: DatabaseRules,
  onRemark: (remark: Remark) => void,
): Entries {
  // The manifest names a program of the image, which this host may lack.
  const databases = new Databases({ ...rules, program: undefined })
  const held: { entry: Entry; file: string; isDatabase: boolean }[] = []
  let folder: string | undefined
  try {
    for await (const each of entries) {
      const { head, entry } = await peek(each)
      const { path, type, size, body } = entry
      const isDatabase = head.subarray(0, MAGIC.length).equals(MAGIC) || (size > 0 && databases.isNamedAsOne(path))
      if (type !== 'file' || (!isDatabase && databaseOf(path) === path)) {
        yield entry
        continue
      }
      folder ??= mkdtempSync(join(tmpdir(), 'sandkeeper-'))
      const base = isDatabase ? path : databaseOf(path)
      const file = join(folder, digestOf(base) + path.slice(base.length))
      await writeFile(file, body, { mode: 0o600 })
      held.push({ entry, file, isDatabase })
    }
    for (const { entry, file, isDatabase } of held.sort((a, b) => compare(a.entry.path, b.entry.path))) {
      const remark = isDatabase ? databases.copy(entry.path, file, `${file}.copy`) : undefined
      if (remark) onRemark(remark)
      if (remark ? remark.is === 'withheld' : databases.isSpareSidecar(entry.path)) continue
      const source = remark?.is === 'sound' ? `${file}.copy` : file
      yield { ...entry, size: statSync(source).size, body: contentOf(source) }
      rmSync(`${file}.copy`, { force: true })
    }
  } finally {
    if (folder) rmSync(folder, { recursive: true, force: true })
  }
}

/** Opens the file only if it is read. */
export async function* contentOf(file: string): AsyncIterable<Buffer> {
  yield* createReadStream(file)
}

/** The first bytes of an entry, and the entry with those still in it. */
async function peek(entry: Entry): Promise<{ head: Buffer; entry: Entry }> {
  const chunks = (async function* () {
    yield* entry.body
  })()
  let head = Buffer.alloc(0)
  while (head.length < MAGIC.length) {
    const next = await chunks.next()
    if (next.done) break
    head = Buffer.concat([head, next.value])
  }
  async function* body(): AsyncIterable<Buffer> {
    yield head
    yield* chunks
  }
  return { head, entry: { ...entry, body: body() } }
}
