import { expect, test } from 'vitest'
import { homeWith } from '../support/home.ts'
import { must } from '../support/must.ts'

test("a renamed sandbox's snapshots keep their order, and are restored as its own, with channels and jobs", async () => {
  const files = { 'channel_directory.json': '{}', 'cron/jobs.json': '{"jobs":[{"id":"1","enabled":true}]}' }
  const h = homeWith(files)
  const take = (name, occasion?) => {
    h.desired.name = name
    return h.take(occasion, 'engine')
  }
  const taken = [await take('b', 'final'), await take('a'), await take('a'), await take('b')]

  const rename = () => must(h.archives.renameSnapshots({ from: 'a', to: 'b' }))
  expect([await rename(), await rename()]).toEqual([[], []])
  const listed = await must(h.archives.listAll())
  expect(listed.map(({ sandbox, id }) => [sandbox, id])).toEqual(taken.map(({ id }) => ['b', id]))

  h.empty()
  expect((await must(h.putBack(listed[1].file, { keepLive: false }))).staleKeys).toEqual([])
  expect(Object.keys(files).map(h.read)).toEqual(Object.values(files))
})
