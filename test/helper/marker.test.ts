import * as fs from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { helperIn, IS_ROOT } from '../support/helper.ts'

const marker = { path: '/run/nemoclaw/hermes-api-port', range: [8642, 8652] }

async function published() {
  const guest = helperIn()
  await guest.call('marker.publish', { path: marker.path, port: 8643 })
  const file = join(guest.root, marker.path)
  const rewrite = (content) => {
    fs.rmSync(file)
    fs.writeFileSync(file, content, { mode: 0o444 })
  }
  return {
    ...guest,
    file,
    folder: join(file, '..'),
    rewrite,
    read: async () => (await guest.inspect({ marker })).marker,
  }
}

test("the marker is in NemoClaw's format", async () => {
  const { file, folder, read } = await published()
  expect([fs.readFileSync(file, 'utf8'), fs.statSync(file).mode & 0o7777, fs.statSync(folder).mode & 0o7777]).toEqual([
    '8643\n',
    0o444,
    0o755,
  ])
  expect(fs.readdirSync(folder)).toEqual(['hermes-api-port'])
  expect(await read()).toMatchObject({ is: 'valid', port: 8643 })
})

const replaced = (plant) => (it) => {
  fs.renameSync(it.file, join(it.root, 'victim'))
  plant(join(it.root, 'victim'), it.file)
}

describe('the reader refuses, and publishing repairs without touching anything else:', () => {
  test.each([
    ['a symbolic link', replaced(fs.symlinkSync), /symbolic link/],
    ['a hard link', replaced(fs.linkSync), /hard link/],
    ['a folder', replaced((_, file) => fs.mkdirSync(join(file, 'full'), { recursive: true })), /not a file/],
    ['a wrong mode', ({ file }) => fs.chmodSync(file, 0o644), /mode 644/],
    ['a writable folder', ({ folder }) => fs.chmodSync(folder, 0o777), /mode 777/],
    ['an empty file', ({ rewrite }) => rewrite(''), /0 bytes/],
    ['a long file', ({ rewrite }) => rewrite('8643'.padEnd(17, '\n')), /17 bytes/],
    ['digits of another script', ({ rewrite }) => rewrite('٨٦٤٣\n'), /port number/],
    ['a sign', ({ rewrite }) => rewrite('+8643\n'), /port number/],
    ['a port out of range', ({ rewrite }) => rewrite('8653\n'), /outside 8642-8652/],
    ...(IS_ROOT ? [['a wrong owner', ({ file }) => fs.chownSync(file, 4242, 4242), /uid 4242/]] : []),
    ...(IS_ROOT ? [["a folder of someone else's", ({ folder }) => fs.chownSync(folder, 4242, 4242), /uid 4242/]] : []),
  ])('%s', async (_, damage, why) => {
    const it = await published()
    damage(it)
    expect(await it.read()).toEqual({ is: 'invalid', why: expect.stringMatching(why) })
    await it.call('marker.publish', { path: marker.path, port: 8644 })
    expect(await it.read()).toMatchObject({ is: 'valid', port: 8644 })
    const victim = join(it.root, 'victim')
    if (fs.existsSync(victim)) expect(fs.readFileSync(victim, 'utf8')).toBe('8643\n')
  })
})

test('a folder that is a link is refused, for reading and for writing', async () => {
  const { root, folder, read, call } = await published()
  fs.renameSync(folder, join(root, 'elsewhere'))
  fs.symlinkSync(join(root, 'elsewhere'), folder)
  expect(await read()).toMatchObject({ is: 'refused' })
  await expect(call('marker.publish', { path: marker.path, port: 8644 })).rejects.toThrow('symbolic link')
  expect(fs.readFileSync(join(root, 'elsewhere/hermes-api-port'), 'utf8')).toBe('8643\n')
})

test('a launch record counts only while it is untouched and matches the live process', async () => {
  const { root, launch, inspect } = helperIn()
  const record = await launch(['sleep', '600'])
  const file = join(root, 'run/sandkeeper-agent/api.launch')
  const counts = async (change, mode = 0o444) => {
    fs.rmSync(file)
    fs.writeFileSync(file, JSON.stringify({ ...record, ...change }), { mode })
    return 'api' in (await inspect()).processes
  }
  for (const change of [
    { startTime: '1' },
    { bootId: 'another' },
    { uid: 4242 },
    { pid: process.pid },
    { pid: -1 },
    { version: 2 },
  ]) {
    expect(await counts(change)).toBe(false)
  }
  expect([await counts({}, 0o644), await counts({})]).toEqual([false, true])
})
