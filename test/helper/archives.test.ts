// The archive format: what is refused, and what other tars make of it.
import * as fs from 'node:fs'
import { join } from 'node:path'
import { buffer } from 'node:stream/consumers'
import { gunzipSync, gzipSync } from 'node:zlib'
import { execa } from 'execa'
import { pack } from 'tar-stream'
import { expect, test } from 'vitest'
import { verifyArchive } from '../../controller/snapshots/tar.ts'
import { folderWith } from '../support/folder.ts'
import { homeWith, sha256, treeOf } from '../support/home.ts'
import { must } from '../support/must.ts'

/** An archive as the first release wrote it. A header may have `content`. */
async function archiveOf(headers, more = {}) {
  const files = Object.fromEntries(
    headers.filter(({ content }) => content).map(({ name, content }) => [name.slice('data/'.length), sha256(content)]),
  )
  const lists = { ownedKeys: [], scrubbed: [], leftOut: [], damaged: [] }
  const manifest = { version: 1, holds: 'home', sandbox: 'a', agent: 'hermes', ...lists, files, ...more }
  const tar = pack()
  for (const { content = '', ...header } of [{ name: 'data', type: 'directory' }, ...headers])
    tar.entry(header, content)
  tar.entry({ name: 'sandkeeper.json' }, JSON.stringify(manifest))
  tar.finalize()
  return join(folderWith({ x: gzipSync(await buffer(tar)) }), 'x')
}

const link = (name, linkname, type = 'symlink') => ({ name, linkname, type })
test.each([
  ['a path that climbs out', [{ name: 'data/../../x' }], /unsafe path/],
  ['an absolute path', [{ name: '/etc/x' }], /unsafe path/],
  ['a file behind a link', [link('data/l', '/etc'), { name: 'data/l/x' }], /does not lie in a folder/],
  ['a file over a link', [link('data/l', '/etc/x'), { name: 'data/l' }], /comes twice/],
  ['a link out of the home', [link('data/l', '../x')], /leads out/],
  ['a link that climbs through another', [link('data/a', '.'), link('data/b', 'a/..')], /leads out/],
  ['a hard link', [link('data/l', '/etc/passwd', 'link')], /is a link/],
  ['a device', [{ name: 'data/d', type: 'block-device' }], /block-device/],
  ['a file without a checksum', [{ name: 'data/x' }], /checksums/],
  ['something beside the data', [{ name: 'ready' }], /not part of the format/],
])('an archive with %s is refused', async (_, headers, why) => {
  await expect(verifyArchive(await archiveOf(headers))).rejects.toThrow(why)
})

test('an archive of a later version, and one that is cut short, are refused', async () => {
  await expect(verifyArchive(await archiveOf([], { version: 3 }))).rejects.toThrow('newer sandkeeper')
  const file = await archiveOf([])
  fs.writeFileSync(file, gzipSync(gunzipSync(fs.readFileSync(file)).subarray(0, -1024)))
  await expect(verifyArchive(file)).rejects.toThrow('ends early')
})

test('a snapshot of version 1 restores the home, and leaves what lies beside it', async () => {
  const h = homeWith({ 'SOUL.md': 'new', 'later.md': '', '../report.md': 'kept' })
  await h.sh('ln -s /usr/bin/python3 python')
  const headers = [
    { name: 'data/SOUL.md', content: 'old' },
    { name: `data/${'é'.repeat(90)}`, content: 'long' },
  ]
  await h.restore(await archiveOf(headers, { leftOut: ['python (a link that leads out of the home)'] }))
  expect(await h.sh('cat é* ../report.md; ls | wc -l; readlink python; cat SOUL.md')).toBe(
    'longkept3\n/usr/bin/python3\nold',
  )
})

test('a carried copy of version 1 goes into a new sandbox, and into a snapshot', async () => {
  const h = homeWith({ 'from-the-image': '' })
  const headers = [
    { name: 'data/.hermes', type: 'directory' },
    { name: 'data/.hermes/SOUL.md', content: 'soul' },
    { name: 'data/report.md', content: 'report' },
  ]
  fs.cpSync(await archiveOf(headers, { holds: 'workspace' }), join(h.state, 'sandboxes/a/carry.tar.gz'))
  await must(h.archives.restoreWorkspace(h.desired, h.runtime))
  expect(await h.sh('cat * ../report.md; ls')).toBe('soulreportSOUL.md')
  expect(await h.namesIn((await h.take('final', 'carried')).file)).toEqual(['data/SOUL.md', 'workspace/report.md'])
})

test('a swap of the first release that was cut short is finished, with the credentials in it', async () => {
  const h = homeWith({ 'SOUL.md': 'old' })
  const { file } = await h.take()
  await h.take('before-restore')
  await h.sh('cd ..; mkdir .sandkeeper-restore; touch .sandkeeper-restore/ready; mv .hermes .sandkeeper-restore/data')
  h.write({ '../.sandkeeper-restore/data/.env': 'A=b' })
  await must(h.putBack(file, { unfinished: file }))
  expect(await h.sh('cat .env SOUL.md; ls -A ..')).toBe('A=bold.hermes')
})

test("the system's tar unpacks a snapshot to the same files", async () => {
  const h = homeWith({ [`${'deep/'.repeat(40)}é`]: 'far', '../report.md': 'report' })
  await h.sh(`echo x > "$(printf 'caf\\351')"; ln -s /${'long'.repeat(40)} link; mkdir -m 1777 shared`)
  const out = folderWith()
  await execa('tar', ['-xpzf', (await h.take()).file, '-C', out])
  expect(treeOf(join(out, 'data'))).toEqual(treeOf(h.at('.')))
  expect(fs.readdirSync(join(out, 'workspace'))).toEqual(['report.md'])
})

test('a link that a snapshot brings, or that is live, leads no file out of the sandbox', async () => {
  const h = homeWith({ 'notes/a': 'saved', '../../outside/a': 'theirs', '../../outside/b': 'theirs' })
  const { file } = await h.take()
  h.write({ 'notes/b': 'later' })
  await h.take('before-restore')
  await h.sh('rm -r notes; ln -s ../../outside notes')
  await must(h.putBack(file))
  expect(await h.sh('cat notes/a ../../outside/*')).toBe('savedtheirstheirs')

  const overTheHome = [{ name: 'workspace', type: 'directory' }, link('workspace/.hermes', '../outside')]
  await h.restore(await archiveOf([...overTheHome, { name: 'data/a', content: 'ours' }], { version: 2 }))
  expect(await h.sh('cat a ../../outside/*')).toBe('ourstheirstheirs')
})
