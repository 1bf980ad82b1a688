// The real helper beside a real, writable mount, of which no request tells it.
import * as fs from 'node:fs'
import { join, resolve } from 'node:path'
import { execa } from 'execa'
import { describe, expect, test } from 'vitest'
import { folderWith } from '../support/folder.ts'
import { bareLayout } from '../support/helper.ts'
import { homeWith } from '../support/home.ts'
import { CAN_MOUNT } from '../support/mounts.ts'
import { must } from '../support/must.ts'
import { CLI, echo, testProject } from '../support/project.ts'
import { NOBODY } from '../support/not-root.ts'

const mounting = (from, to) => [
  'unshare',
  '--mount',
  'sh',
  '-c',
  'mount --bind "$1" "$2" && shift 2 && exec "$@"',
  'sh',
  from,
  to,
]

/** From now on, the helper sees a host folder at this path, relative to the home. */
function mount(h, path) {
  const host = folderWith({ 'host.txt': 'host', 'same.txt': 'host' })
  for (const each of ['.', 'host.txt', 'same.txt']) fs.chownSync(join(host, each), NOBODY, NOBODY)
  h.before = mounting(host, resolve(h.at(path)))
  const files = () => fs.readdirSync(host).map((name) => `${name}=${fs.readFileSync(join(host, name), 'utf8')}`)
  return { host, expectUntouched: () => expect(files()).toEqual(['host.txt=host', 'same.txt=host']) }
}

describe.skipIf(!CAN_MOUNT)('a mount', () => {
  test('is in no snapshot, whether the helper or the engine reads the files', async () => {
    const h = homeWith({ note: 'own', '../my docs/hidden.txt': 'below the mount' })
    mount(h, '../my docs')
    h.mounts = ['/sandbox/my docs', '/opt/openshell/bin', h.desired.manifest.home]
    for (const from of ['helper', 'engine']) {
      const { file, notes } = await h.take('manual', from)
      expect(await h.namesIn(file)).toEqual(['data/note'])
      expect(notes).toEqual(['left out /sandbox/my docs (a mount)'])
    }
  })

  test('is untouched by the restore of a snapshot that has files in its place', async () => {
    const h = homeWith({ '../docs/same.txt': 'saved' })
    const { file } = await h.take()
    h.write({ '../docs/host.txt': 'the restore would delete this' })
    await h.take('before-restore')
    const { expectUntouched } = mount(h, '../docs')
    const { notes } = await must(h.putBack(file))
    expectUntouched()
    const [, aside] = /is a mount, so what was saved of \/sandbox\/docs is now (.*)/.exec(notes.join('\n'))
    expect(fs.readFileSync(join(h.root, aside, 'same.txt'), 'utf8')).toBe('saved')
  })

  test('is untouched by a replacement that clears the folder above it', async () => {
    const h = homeWith({ '../data/own.txt': 'own', '../data/in/same.txt': 'saved' })
    await must(h.saveWorkspace())
    h.write({ '../data/extra.txt': '' })
    const { expectUntouched } = mount(h, '../data/in')
    await must(h.archives.restoreWorkspace(h.desired, h.runtime))
    expectUntouched()
    expect(fs.readdirSync(h.at('../data'))).toEqual(['in', 'in.sandkeeper-kept', 'own.txt'])
    expect(h.read('../data/in.sandkeeper-kept/same.txt')).toBe('saved')
  })

  test('keeps its modes when those of the home are repaired', async () => {
    const h = homeWith({ 'own/a': '', 'docs/a': '' })
    const { host } = mount(h, 'docs')
    for (const folder of [host, h.at('own')]) fs.chmodSync(folder, 0o500)
    const layout = { ...bareLayout(h.desired.manifest.home), writablePaths: ['*'] }
    await must(h.runtime.guest('a', 'layout.repair', { ...layout, owner: { uid: NOBODY, gid: NOBODY } }))
    expect([host, h.at('own')].map((folder) => fs.statSync(folder).mode & 0o777)).toEqual([0o500, 0o700])
  })

  test('in a local sandbox stops its deletion', async () => {
    const p = testProject()
    p.declare(echo('a'))
    await p.apply()
    const host = folderWith({ 'host.txt': 'host' })
    const [program, ...args] = mounting(host, join(p.state, 'local/sandboxes/a/root/sandbox/.echo'))
    const destroy = [process.execPath, CLI, 'destroy', 'a', '--yes', '--no-snapshot']
    const { stderr } = await execa(program, [...args, ...destroy], { env: p.env, reject: false })
    expect(stderr).toContain('is a mount, and a delete would empty it')
    expect(fs.readdirSync(host)).toEqual(['host.txt'])
  })
})
