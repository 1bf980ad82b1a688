// The real helper as a user who owns none of the image's folders. Only root can set that up.
import * as fs from 'node:fs'
import { join } from 'node:path'
import { execa } from 'execa'
import { ResultAsync } from 'neverthrow'
import { describe, expect, onTestFinished, test } from 'vitest'
import { callGuest, encodeCall } from '../../controller/runtimes/guest.ts'
import { folderWith } from '../support/folder.ts'
import { bareLayout, HOME, IS_ROOT } from '../support/helper.ts'
import { must } from '../support/must.ts'

const USER = { uid: 4242, gid: 4242 }
const FOLDERS = ['/sandbox', '/run/sandkeeper-agent', '/run/marker']
const canSwitch = IS_ROOT && !(await execa(process.execPath, ['-v'], { ...USER, cwd: '/', reject: false })).failed

const marker = { path: '/run/marker/port', range: [9000, 9001], port: 9000 }
const credentials = { variables: [], salt: '' }
const layout = { ...bareLayout(HOME), writablePaths: ['*'], configuration: ['config.yaml'], caches: ['cache'] }

function image(owner = 1001, mode = 0o777) {
  const root = folderWith()
  const at = (path) => join(root, path)
  fs.chmodSync(root, 0o755)
  for (const folder of FOLDERS) {
    fs.mkdirSync(at(folder), { recursive: true })
    fs.chownSync(at(folder), owner, owner)
    fs.chmodSync(at(folder), mode)
  }
  const env = { PATH: process.env.PATH, SANDKEEPER_GUEST_ROOT: root }
  const as = (user) => (operation, request) =>
    must(
      callGuest(operation, encodeCall(operation, request), (input) =>
        ResultAsync.fromSafePromise(execa(process.execPath, ['-'], { input, env, cwd: '/', reject: false, ...user })),
      ),
    )
  const call = as(USER)
  const heal = { failures: 1, intervalMs: 1, startupMs: 0 }
  return {
    at,
    call,
    asRoot: as({}),
    inspect: () => call('inspect', { home: HOME, marker, processes: [], heal, files: [], credentials, layout }),
    async launch(command) {
      const environment = { home: HOME, name: 'a', templates: {}, literal: {}, unset: [], aliases: {} }
      const request = { name: 'api', command, environment, marker, port: 9000, digest: '', providers: '', credentials }
      await call('marker.publish', marker)
      await call('launch', request)
      onTestFinished(() => call('stop', {}))
    },
  }
}

describe.skipIf(!canSwitch)('under a uid of its own', () => {
  test.each([
    [1001, '777'],
    [1001, '1777'],
    [0, '777'],
    [0, '1777'],
    [USER.uid, '777'],
  ])('marker, lock, log and record work in folders of uid %i with mode %s', async (owner, mode) => {
    const { call, inspect, launch } = image(owner, parseInt(mode, 8))
    await launch(['sh', '-c', 'echo said; exec sleep 600'])
    await call('marker.publish', { ...marker, port: 9001 })
    const { misowned, shield, ...inside } = await inspect()
    expect(inside).toMatchObject({
      marker: { is: 'valid', port: 9001, owner: 'user' },
      processes: { api: { uid: USER.uid } },
      unusable: [],
    })
    expect([misowned, shield]).toEqual([undefined, undefined])
    expect((await call('log', { name: 'api', lines: 1 })).text).toBe('said\n')
  })

  test('root, where there is one, takes the marker and its folder', async () => {
    const { at, asRoot, inspect } = image()
    await asRoot('marker.publish', marker)
    const facts = ['/run/marker', marker.path].map((path) => fs.statSync(at(path)))
    expect(facts.map(({ uid, gid, mode }) => `${uid}:${gid} ${(mode & 0o7777).toString(8)}`)).toEqual([
      '0:0 755',
      '0:0 444',
    ])
    expect((await inspect()).marker).toEqual({ is: 'valid', port: 9000, owner: 'root' })
  })

  test.each(FOLDERS)('%s is named when it is closed, and when it is missing', async (path) => {
    const { at, inspect } = image()
    fs.chmodSync(at(path), 0o755)
    expect((await inspect()).unusable).toMatchObject([{ path, is: 'closed' }])
    fs.rmdirSync(at(path))
    expect((await inspect()).unusable).toMatchObject([{ path, is: 'missing' }])
  })

  test('a folder of records that cannot be read is never taken for empty', async () => {
    const { at, inspect } = image()
    fs.chmodSync(at('/run/sandkeeper-agent'), 0o700)
    await expect(inspect()).rejects.toThrow('the folder /run/sandkeeper-agent is closed to uid 4242')
  })

  test("root's files are found and given back beside a running agent, whose own modes and caches are left", async () => {
    const { at, asRoot, inspect, launch } = image()
    await execa('sh', ['-c', 'mkdir -p home/big/deep home/cache; cd home/big; seq 2500 | xargs touch; chmod 500 .'], {
      ...USER,
      cwd: at('/sandbox'),
    })
    await launch(['sleep', '600'])
    const { pid } = (await inspect()).processes.api
    fs.writeFileSync(at(`${HOME}/cache/x`), '')
    expect((await inspect()).misowned).toBeUndefined()

    fs.writeFileSync(at(`${HOME}/big/deep/new`), '')
    expect((await inspect()).misowned).toEqual({ count: 1, example: `${HOME}/big/deep/new`, foreign: true })
    fs.chownSync(at(HOME), 0, 0)
    expect((await inspect()).misowned).toMatchObject({ count: 2, example: HOME })
    await asRoot('layout.repair', { ...layout, owner: USER })
    expect(await inspect()).toSatisfy(({ misowned, processes }) => !misowned && processes.api.pid === pid)
  })

  test("a read-only configuration is not taken for root's leavings", async () => {
    const { asRoot, inspect, launch } = image()
    await launch(['sleep', '600'])
    await asRoot('config.shield', { ...layout, owner: USER, on: true })
    expect(await inspect()).toSatisfy(({ misowned, shield }) => !misowned && shield === 'on')
  })
})
