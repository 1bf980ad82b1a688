// A clone gets the source's scheduled jobs paused, since the source still runs them.
import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { homeWith, sha256 } from '../support/home.ts'
import { must } from '../support/must.ts'

const [JOBS, PROFILE_JOBS] = ['cron/jobs.json', 'profiles/work/cron/jobs.json']
const NOW = '2030-01-02T03:04:05.000Z'

const active = { id: 'digest', prompt: 'Send the digest', enabled: true, state: 'scheduled' }
const paused = { id: 'old', enabled: false, state: 'paused', paused_at: '2020-01-01T00:00:00Z', paused_reason: 'mine' }
const pausedByClone = { ...active, enabled: false, state: 'paused', paused_at: NOW, paused_reason: 'cloned from a' }
const jobsFile = (...jobs) => JSON.stringify({ jobs })

/** Restores a snapshot of sandbox "a" into a new sandbox, "b". */
async function cloneOf(files) {
  const source = homeWith(files)
  const { file } = await source.take()
  const sourceState = () => [source.tree(), sha256(readFileSync(file))]
  const before = sourceState()
  const clone = homeWith()
  Object.assign(clone.desired, { name: 'b', shape: {} })
  const { notes } = await must(clone.putBack(file, { keepLive: false, now: Date.parse(NOW) }))
  return { clone, notes, before, after: sourceState() }
}

test('active jobs arrive paused, and paused jobs, the source and its snapshot are unchanged', async () => {
  const files = { [JOBS]: jobsFile(active, paused), [PROFILE_JOBS]: jobsFile(active) }
  const { clone, notes, before, after } = await cloneOf(files)
  expect(JSON.parse(clone.read(JOBS))).toEqual({ jobs: [pausedByClone, paused] })
  expect(JSON.parse(clone.read(PROFILE_JOBS))).toEqual({ jobs: [pausedByClone] })
  expect(notes.sort()).toEqual(
    [JOBS, PROFILE_JOBS].map((file) => `paused the jobs in ${file} (1); resume one with "hermes cron resume ID"`),
  )
  expect(after).toEqual(before)
})

test('a file with no active job is not rewritten', async () => {
  const { clone, notes } = await cloneOf({ [JOBS]: jobsFile(paused) })
  expect([clone.read(JOBS), notes]).toEqual([jobsFile(paused), []])
})

test('an unreadable jobs.json is kept and gives a note, and the other files are still paused', async () => {
  const { clone, notes } = await cloneOf({ [JOBS]: '{"jobs": [', [PROFILE_JOBS]: jobsFile(active) })
  expect(clone.read(JOBS)).toBe('{"jobs": [')
  expect(notes).toContainEqual(
    expect.stringContaining(`could not pause the jobs in ${JOBS}, so both sandboxes may run them`),
  )
  expect(JSON.parse(clone.read(PROFILE_JOBS))).toEqual({ jobs: [pausedByClone] })
})

test("a restore of the sandbox's own snapshot pauses nothing", async () => {
  const h = homeWith({ [JOBS]: jobsFile(active, paused) })
  const { file } = await h.take()
  h.write({ [JOBS]: jobsFile() })
  const { notes } = await h.restore(file)
  expect([h.read(JOBS), notes]).toEqual([jobsFile(active, paused), []])
})
