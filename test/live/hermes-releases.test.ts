// The two ways to install a release by its tag. The source is that of 0.19.0, with the lock file of a git checkout.
import { join } from 'node:path'
import { beforeAll, expect, test } from 'vitest'
import { useLiveStage } from './stage.ts'

const stage = useLiveStage()

const TAG = 'v2026.7.20'
const BASE = 'localhost/hermes-source-base:1'
const FROM_SOURCE = { BASE, SOURCE: 'file:///srv/hermes' }
const VARIABLES = [
  'PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin',
  'PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels npm_config_offline=true UV_PYTHON_DOWNLOADS_JSON_URL=/srv/pythons.json',
].join(' ')

beforeAll(async () => {
  if (!(await stage.engine(['image', 'inspect', BASE], { reject: false })).failed) return
  const archive = join(process.env.SANDKEEPER_LIVE_CACHE, 'hermes-source-base.tar')
  await stage.engine(['import', '--change', `ENV ${VARIABLES}`, archive, BASE])
})

async function expectWorking(image, python) {
  const p = stage.testProject()
  p.declare(stage.hermes('later', { image, ports: { dashboard: 'auto' }, heal: { startup: '5m' } }))
  await p.apply()
  expect(await p.run('chat', 'later', 'hello')).toMatchObject({ stderr: '', stdout: 'mock answer' })
  expect(await p.sh('later', 'realpath /opt/hermes/.venv/bin/python')).toMatch(python)
  const page = await fetch(`http://127.0.0.1:${p.registry().later.ports.dashboard}/`)
  expect(await page.text()).toContain('/assets/index-')
  expect(await p.json('snapshot', 'create', 'later')).toMatchObject({ exitCode: 0, problems: [] })
  expect(await p.plan()).toMatchObject({ steps: [], problems: [] })
}

test('a release from source chats on a Python of its own, and serves its dashboard', () =>
  expectWorking({ version: TAG, args: FROM_SOURCE }, /^\/opt\/hermes\/\.python\/.*\/python3\.13$/))

test('the upstream image chats on its Python, and serves its dashboard', () =>
  expectWorking({ version: 'v1.0.8' }, /^\/opt\/hermes\/tools\/.*\/python3\.14$/))

test.each([
  [{ version: 'v2026.1.1', args: FROM_SOURCE }, 'git could not get v2026.1.1'],
  [{ version: TAG, args: { BASE } }, 'BASE has no Hermes in /opt/hermes/.venv'],
])('a build that cannot work says why: %j', async (image, why) => {
  const p = stage.testProject()
  p.declare(stage.hermes('later', { image }))
  const { problems } = await p.json('reconcile')
  expect(problems).toContainEqual(
    expect.objectContaining({ code: 'image.build', message: expect.stringContaining(why) }),
  )
})
