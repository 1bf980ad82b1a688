import { copyFileSync, existsSync, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { DatabaseSync } from 'node:sqlite'
import { expect, onTestFinished } from 'vitest'
import { mockModel } from '../mocks/model.ts'
import { folderWith } from '../support/folder.ts'
import { codes, sandbox, testProject } from '../support/project.ts'

const NAME = 'probed'
/** A piece of the probe's message, of the mock's answer, and of the name of Hermes's session. */
const TRACES = /automatic test of your connection|mock answer|sandkeeper-verify/
const OFFLINE = { HTTPS_PROXY: 'http://127.0.0.1:1', NO_PROXY: '127.0.0.1' }

/** Each table's rows as text, read from a copy, since a running agent holds some of its databases locked. */
function dumpTables(path) {
  const copy = join(folderWith(), 'copy.db')
  for (const suffix of ['', '-wal']) if (existsSync(path + suffix)) copyFileSync(path + suffix, copy + suffix)
  using database = new DatabaseSync(copy, { readBigInts: true, returnArrays: true })
  const tables = database
    .prepare("select name from sqlite_master where type = 'table' and sql not like '% VIRTUAL %'")
    .all()
  const toText = (value) => (value instanceof Uint8Array ? Buffer.from(value).toString('latin1') : String(value))
  return tables.map(([table]) => [table, database.prepare(`select * from "${table}"`).all().flat().map(toText).join()])
}

/** The files of a home, apart from logs, whose name or text matches, and as FILE:TABLE the tables whose rows do. */
function findMatches(pattern, home) {
  const entries = readdirSync(home, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile())
  return entries.flatMap(({ parentPath, name }) => {
    const path = join(parentPath, name)
    if (/\.log$|-(wal|shm)$/.test(name)) return []
    if (!/\.(db|sqlite)$/.test(name)) return pattern.test(name + readFileSync(path, 'latin1')) ? [name] : []
    return dumpTables(path).flatMap(([table, rows]) => (pattern.test(rows) ? [`${name}:${table}`] : []))
  })
}

/** A real agent on the local runtime, whose first spec has been verified. */
export async function verifiedAgent(agent, programs) {
  const model = Object.assign(await mockModel('verified-model-key'), { models: ['mock', 'other'] })
  onTestFinished(model.close)
  const p = testProject({ env: { ...OFFLINE, PATH: `${programs}:${process.env.PATH}`, MODEL_KEY: model.key } })
  const use = (name) => {
    const inference = { baseUrl: `http://127.0.0.1:${model.port}/v1`, model: name, apiKey: { fromEnv: 'MODEL_KEY' } }
    p.declare(sandbox(NAME, { agent, inference, verify: { chat: true }, heal: { startup: '5m' } }))
  }
  use('mock')
  await p.apply()
  expect(model.chats).toHaveLength(1)
  return { p, model, use, home: await p.sh(NAME, `echo $R/sandbox/.${agent}`) }
}

export async function wrongModelIsRolledBack({ p, model, use, home }) {
  const { applied } = p.registry()[NAME]
  use('mokc')
  expect(codes(await p.json('reconcile'))).toEqual(['verify.chat', 'spec.stalled'])
  const failed = { message: expect.stringMatching(/404:? The model `mokc` does not exist/) }
  expect(p.registry()[NAME]).toMatchObject({ applied, failed })
  expect(model.chats.map((chat) => chat.model)).toEqual(['mock', 'mock', 'mokc'])
  // Hermes 1.0 keeps the id and the last answer of a deleted session there.
  expect(findMatches(TRACES, home).filter((match) => match !== 'state.db:state_meta')).toEqual([])
  expect(findMatches(/automatic test of your connection/, home)).toEqual([])

  // An ordinary chat shows that the search would have found the probes, and that the model is told nothing of them.
  expect((await p.run('chat', NAME, 'my zebra is ill')).stdout).toBe('mock answer')
  expect(findMatches(/my zebra is ill|mock answer/, home)).not.toEqual([])
  expect(JSON.stringify(model.chats[3])).not.toMatch(TRACES)
}
