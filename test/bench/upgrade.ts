import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { useLiveStage } from '../live/stage.ts'
import { folderWith } from '../support/folder.ts'
import { health } from '../support/net.ts'
import { echo } from '../support/project.ts'
import { until } from '../support/until.ts'
import { MIB, ms, ratio, report } from './measure.ts'
import { fillMixed } from './mixed-home.ts'

const stage = useLiveStage()
const HAND_PORT = 18700

const sumOf = async (name) =>
  (await stage.asRoot(name, 'cd /sandbox/files && find . -type f | sort | xargs cat | cksum')).stdout

async function putFiles(name, folder) {
  await stage.engine(['cp', folder, `${await stage.containerOf(name)}:/sandbox/files`])
  await stage.asRoot(name, 'chown -R sandbox: /sandbox/files')
}

async function clocked(work) {
  const start = performance.now()
  await work()
  return { ms: performance.now() - start }
}

/** From the first request that fails until one succeeds again. */
async function downtime(port) {
  await until(async () => !(await health(port)), 600_000, 50)
  return clocked(() => until(() => health(port), 600_000, 50))
}

/** Copies the files out, makes the sandbox anew, copies them in, and waits for the agent. */
async function byHand(copyOut, copyIn) {
  const copy = join(folderWith({}), 'files')
  const result = await clocked(async () => {
    await copyOut(copy)
    await stage.openshell('sandbox', 'delete', 'hand')
    await until(async () => !(await stage.containerOf('hand')), 60_000, 50)
    const agent = `mkdir -p .echo && ECHO_PORT=${HAND_PORT} exec sandkeeper-echo.cjs`
    const create = ['sandbox', 'create', '--name', 'hand', '--from', 'plain:1', '--no-auto-providers', '--detach']
    await stage.openshell(...create, '--', 'sh', '-c', agent)
    await copyIn(copy)
    const quiet = { stdout: 'ignore', stderr: 'ignore' }
    await stage.run('openshell', ['-g', 'lab', 'forward', 'start', '-d', `${HAND_PORT}`, 'hand'], quiet)
    await until(() => health(HAND_PORT), 60_000, 50)
  })
  rmSync(copy, { recursive: true })
  return result
}

test("an image upgrade's downtime", async () => {
  const p = stage.testProject()
  const files = folderWith({})
  fillMixed(files)
  p.declare(echo('a'))
  await p.apply()
  await stage.handMade('hand', HAND_PORT)
  for (const name of ['a', 'hand']) await putFiles(name, files)
  const sum = await sumOf('a')
  await stage.run('sync', [])

  p.declare(echo('a', { image: { args: { UNUSED: 'next' } } }))
  const [ours] = await Promise.all([downtime(stage.echoPort), p.apply('--allow-replace')])
  expect(await sumOf('a')).toBe(sum)

  const throughOpenShell = await byHand(
    (copy) => stage.openshell('sandbox', 'download', 'hand', '/sandbox/files', copy),
    (copy) => stage.openshell('sandbox', 'upload', 'hand', copy, '/sandbox/', '--no-git-ignore'),
  )
  expect(await sumOf('hand')).toBe(sum)
  await stage.run('sync', [])
  const throughEngine = await byHand(
    async (copy) => stage.engine(['cp', `${await stage.containerOf('hand')}:/sandbox/files`, copy]),
    (copy) => putFiles('hand', copy),
  )
  expect(await sumOf('hand')).toBe(sum)

  for (const [how, theirs] of Object.entries({
    'download and upload': throughOpenShell,
    'the engine': throughEngine,
  })) {
    const figures = `${ms(ours)}, ${ratio(ours, theirs)} times a copy by hand with ${how} (${ms(theirs)})`
    report(`downtime of an upgrade with ${MIB} MiB`, figures, '1.5', ours.ms <= 1.5 * theirs.ms)
  }
})
