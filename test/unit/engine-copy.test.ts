import { okAsync } from 'neverthrow'
import { expect, test } from 'vitest'
import { stream } from '../../controller/util/run.ts'
import { homeWith } from '../support/home.ts'
import { must } from '../support/must.ts'

/** A snapshot through an engine that puts `top` in place of the workspace's own name. */
function snapshotWith(h, top) {
  const copyOut = () =>
    stream('tar', ['-cP', '--transform', `s,^sandbox,${top},`, '-C', h.root, 'sandbox'], { env: process.env })
  const from = { engine: { copyOut, mountsOf: () => okAsync([]) }, container: '' }
  return h.archives.snapshot({ desired: h.desired, from, occasion: 'manual', now: 1, secrets: [], ownedKeys: [] })
}

test("Podman's copy of a stopped container's volume, whose names start with a slash, keeps every name", async () => {
  const h = homeWith({ 'memory/a': 'remembered', '../report.md': 'report' })
  const { file } = await must(snapshotWith(h, ''))
  expect(await h.namesIn(file)).toEqual(expect.arrayContaining(['data/memory/a', 'workspace/report.md']))
})

test('a copy under any other name is refused', async () => {
  const result = await snapshotWith(homeWith({ 'memory/a': 'remembered' }), 'another')
  expect(result._unsafeUnwrapErr().message).toContain('which is not in /sandbox')
})
