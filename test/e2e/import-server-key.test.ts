// What `import` reads back from a sandbox after the loss of the state directory.
import { rmSync } from 'node:fs'
import { expect, test } from 'vitest'
import { VERSIONS } from '../stand-in/index.ts'
import { codes, echo } from '../support/project.ts'
import { standInProject } from '../support/stand-in-project.ts'
import { restoreFleet } from './stored/restore-fleet.ts'

test('on 0.1 the server key is read through the engine, as the user of the sandbox', async () => {
  const { p } = await standInProject({ version: VERSIONS['0.1'] })
  p.declare(echo('a', { image: 'plain:1' }))
  await p.apply()
  const { stdout: key } = await p.run('key', 'a')
  rmSync(p.state, { recursive: true })

  expect(await p.json('import')).toMatchObject({ exitCode: 0, problems: [] })
  expect([(await p.apply()).steps, (await p.run('key', 'a')).stdout]).toEqual([[], key])
})

test('where the server key cannot be read, import asks for serverKey, and nothing restarts', async () => {
  const { p } = await standInProject({ version: VERSIONS['0.1'] })
  // As with a remote gateway.
  p.env.SANDKEEPER_ENGINE = 'none'
  p.declare(echo('a', { image: 'plain:1' }))
  await p.apply()
  const [{ stdout: key }, launch] = [await p.run('key', 'a'), await p.launchRecord('a')]
  rmSync(p.state, { recursive: true })

  expect(await p.json('import')).toMatchObject({
    exitCode: 1,
    sandboxes: [],
    problems: [{ code: 'import.key', severity: 'error', message: expect.stringContaining('serverKey') }],
  })
  expect(codes(await p.json('reconcile'))).toEqual(['sandbox.unregistered'])

  p.env.SERVER_KEY = key
  p.declare(echo('a', { image: 'plain:1', serverKey: { fromEnv: 'SERVER_KEY' } }))
  expect(codes(await p.json('import'))).toEqual(['import.environment'])
  expect([(await p.apply()).steps, await p.launchRecord('a')]).toEqual([[], launch])
  expect((await p.run('chat', 'a', 'hello')).exitCode).toBe(0)
})

test('a sandbox that a past release created keeps its version of Hermes', async () => {
  const { p, processes } = await restoreFleet('f3ce588-0.0', VERSIONS['0.0'])
  // The restored processes have no server key to read back.
  for (const { pid } of processes) process.kill(pid)
  rmSync(p.state, { recursive: true })
  expect(await p.json('import', '--name', 'hermes')).toMatchObject({ exitCode: 0 })
  expect(p.registry().hermes.sandbox.image.version).toBe('0.19.0')
})
