import * as fs from 'node:fs'
import { execa } from 'execa'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { prepareHistory } from '../../agents/guest/history.ts'
import { helperIn, HOME, IS_ROOT } from '../support/helper.ts'

const owner = IS_ROOT ? { uid: 4242, gid: 4242 } : { uid: process.getuid(), gid: process.getgid() }
const layout = {
  home: HOME,
  runtimeFiles: ['agent.pid'],
  writablePaths: ['logs', 'config.yaml'],
  configuration: ['config.yaml'],
  history: 'history',
}
const factsOf = (file) => (({ uid, mode }) => [uid, mode & 0o7777])(fs.lstatSync(file))

function home() {
  const guest = helperIn({ [`${HOME}/config.yaml`]: 'a: 1' })
  fs.chmodSync(guest.at('config.yaml'), 0o444)
  const before = factsOf(guest.at('config.yaml'))
  const cwd = process.cwd()
  vi.stubEnv('SANDKEEPER_GUEST_ROOT', guest.root)
  onTestFinished(() => void (vi.unstubAllEnvs(), process.chdir(cwd)))
  return { ...guest, expectConfigUntouched: () => expect(factsOf(guest.at('config.yaml'))).toEqual(before) }
}

describe('the history file', () => {
  test("is created, or made the sandbox user's with its content kept", () => {
    const { at } = home()
    prepareHistory(`${HOME}/history`, owner)
    fs.writeFileSync(at('history'), 'kept')
    fs.chownSync(at('history'), process.getuid(), process.getgid())
    fs.chmodSync(at('history'), 0o400)
    prepareHistory(`${HOME}/history`, owner)
    expect([factsOf(at('history')), fs.readFileSync(at('history'), 'utf8')]).toEqual([[owner.uid, 0o660], 'kept'])
  })

  test.each([
    ['a symbolic link', (at) => fs.symlinkSync('config.yaml', at('history'))],
    ['hard link', (at) => fs.linkSync(at('config.yaml'), at('history'))],
    ['a folder', (at) => fs.mkdirSync(at('history'))],
    ['a special file', (at) => execa('mkfifo', [at('history')])],
  ])('is refused as %s', async (kind, plant) => {
    const { at, inspect, expectConfigUntouched } = home()
    await plant(at)
    expect((await inspect({ layout })).historyRefused).toContain(kind)
    expect(() => prepareHistory(`${HOME}/history`, owner)).toThrow(kind)
    expectConfigUntouched()
  })

  test.each([fs.symlinkSync, fs.linkSync])(
    'passes nothing on to a file that is swapped in mid-repair (%#)',
    (plant) => {
      const { at, expectConfigUntouched } = home()
      const swap = () => (fs.renameSync(at('history'), at('aside')), plant(at('config.yaml'), at('history')))
      expect(() => prepareHistory(`${HOME}/history`, owner, swap)).toThrow('changed while sandkeeper was opening it')
      expectConfigUntouched()
    },
  )
})

test.skipIf(!IS_ROOT)(
  "root repairs only the manifest's paths, follows no link, and leaves read-only configuration",
  async () => {
    const { at, call, expectConfigUntouched } = home()
    fs.mkdirSync(at('logs/deep'), { recursive: true })
    for (const file of ['agent.pid', 'logs/deep/a.log', 'other', 'linked'])
      fs.writeFileSync(at(file), '', { mode: 0o400 })
    fs.symlinkSync(at('other'), at('logs/soft'))
    fs.linkSync(at('linked'), at('logs/hard'))
    await call('layout.repair', { ...layout, owner })
    expect(['agent.pid', 'logs/deep/a.log', 'other', 'linked'].map(at).map(factsOf)).toEqual([
      [4242, 0o600],
      [4242, 0o400],
      [0, 0o400],
      [0, 0o400],
    ])
    expectConfigUntouched()
  },
)
