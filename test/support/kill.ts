import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect } from 'vitest'
import { until } from './until.ts'

/** Runs the same command once for each kind of step, and kills it as soon as its journal shows that step. */
export async function killDuring(p, name, args, kinds) {
  const journal = join(p.state, 'sandboxes', name, 'journal.json')
  const current = () => {
    const { steps, at } = existsSync(journal) ? JSON.parse(readFileSync(journal, 'utf8')) : {}
    return steps?.[at].kind
  }
  for (const kind of kinds) {
    const run = p.spawn(args)
    await until(() => current() === kind || run.nodeChildProcess.exitCode !== null, 300_000, 2)
    run.kill('SIGKILL')
    expect(await run, kind).toMatchObject({ signal: 'SIGKILL' })
  }
  return journal
}
