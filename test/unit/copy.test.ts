import * as fs from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { targetOf, unpackCopy } from '../../agents/archive/copy.ts'
import { folderWith } from '../support/folder.ts'

const folder = (path) => ({ path, type: 'directory', mode: 0o755, mtimeMs: 0, size: 0, body: [] })
const file = (path, body = [Buffer.from('new')]) => ({ ...folder(path), type: 'file', size: 3, body })
const link = (path, target) => ({ ...folder(path), type: 'symlink', target })
async function* stream(entries) {
  yield* entries
}

test.each([
  ['file', 'name', 'new', 'new'],
  ['file', 'name', 'old', 'old'],
  ['file', 'name', 'folder', 'folder/name'],
  ['file', 'name', 'new/', /folder does not exist/],
  ['file', 'name', 'old/', /is not a folder/],
  ['file', 'name', 'old/new', /folder does not exist/],
  ['folder', 'name', 'new', 'new'],
  ['folder', 'name', 'new/', 'new'],
  ['folder', 'name', 'folder/', 'folder/name'],
  ['folder', '', 'folder', 'folder'],
  ['folder', 'name', 'old', /is not a folder/],
  ['folder', 'name', 'new/deeper', /folder does not exist/],
])('a %s called "%s" that is copied to %s: %s', (kind, name, to, outcome) => {
  const dir = folderWith({ old: '', 'folder/other': '' })
  const target = () => targetOf({ path: join(dir, to), name }, kind === 'folder')
  if (outcome instanceof RegExp) expect(target).toThrow(outcome)
  else expect(target()).toBe(join(dir, outcome))
})

test.each([
  [[folder('copy'), file('copy/../beside/kept')], /unsafe path/],
  [[folder('copy'), file('copy-2')], /more than was asked for/],
  [[folder('copy'), link('copy/own', '../beside'), file('copy/own/kept')], /does not lie in a folder/],
  [[folder('copy'), folder('copy/way'), file('copy/way/kept')], /a link is in its place/],
])('no entry is written outside the destination: %#', async (entries, why) => {
  const dir = folderWith({ 'beside/kept': 'old', 'into/other': '' })
  fs.symlinkSync('../beside', join(dir, 'into/way'))
  await expect(unpackCopy(stream(entries), { path: join(dir, 'into'), name: '' })).rejects.toThrow(why)
  expect(fs.readdirSync(dir)).toEqual(['beside', 'into'])
  expect(fs.readFileSync(join(dir, 'beside/kept'), 'utf8')).toBe('old')
})

test('a file replaces a link in its place, and not what that leads to', async () => {
  const dir = folderWith({ kept: 'old', 'into/other': '' })
  fs.symlinkSync('../kept', join(dir, 'into/name'))
  await unpackCopy(stream([file('copy')]), { path: join(dir, 'into'), name: 'name' })
  expect(['kept', 'into/name'].map((path) => fs.readFileSync(join(dir, path), 'utf8'))).toEqual(['old', 'new'])
})

test('a file that is cut short leaves the old one as it was', async () => {
  const dir = folderWith({ kept: 'old' })
  async function* cut() {
    yield Buffer.from('n')
    throw new Error('the stream ended early')
  }
  const copied = unpackCopy(stream([file('copy', cut())]), { path: join(dir, 'kept'), name: '' })
  await expect(copied).rejects.toThrow('ended early')
  expect([fs.readdirSync(dir), fs.readFileSync(join(dir, 'kept'), 'utf8')]).toEqual([['kept'], 'old'])
})

test.each(['/dev/stdout', '/dev/fd/1', '/proc/self/fd/2'])('%s is no destination', (path) =>
  expect(() => targetOf({ path, name: 'a' }, false)).toThrow('is a stream'),
)
