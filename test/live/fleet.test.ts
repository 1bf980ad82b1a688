import { expect, test } from 'vitest'
import { fleetScenarios } from '../scenarios/fleet.ts'
import { health } from '../support/net.ts'
import { codes, echo, kinds } from '../support/project.ts'
import { useLiveStage } from './stage.ts'

const stage = useLiveStage()

fleetScenarios(stage)

test('a missing image is built, and its agent runs as the sandbox user under a marker that root owns', async () => {
  const p = stage.testProject()
  p.declare(echo('built', { image: { args: { UNUSED: `${Date.now()}` } }, resources: { cpu: 1, memory: '512Mi' } }))
  const applied = await p.apply()
  expect(kinds(applied)).toContain('image.build')
  expect(await health(applied.sandboxes[0].ports.api)).toMatchObject({ sandbox: 'built' })
  expect((await p.launchRecord('built')).uid).toBeGreaterThan(0)
  expect(await p.sh('built', 'stat -c %U:%G /run/sandkeeper /run/sandkeeper/api-port')).toBe('root:root\nroot:root')
  expect(await p.condition('built', 'MarkerPublished')).toMatchObject({ reason: 'RootOwned' })
  const limits = await stage.engine(['inspect', '-f', '{{.HostConfig.Memory}}', await stage.containerOf('built')])
  expect(limits.stdout).toBe(`${512 << 20}`)

  await stage.asRoot('built', 'cd /run/sandkeeper && chown sandbox . && chmod 777 . && ln -sf /etc/passwd api-port')
  expect(kinds(await p.apply())).toEqual(['marker.publish'])
  expect(await p.sh('built', 'stat -c "%U %a" /run/sandkeeper /run/sandkeeper/api-port /etc/passwd')).toBe(
    'root 755\nroot 444\nroot 644',
  )
})

test('without an engine the marker is the sandbox user’s, until root can take it', async () => {
  const p = stage.testProject()
  p.declare(echo('first'))
  await p.apply()
  p.declare(echo('first'), echo('plain', { image: p.registry().first.sandbox.image.tag }))
  p.env.SANDKEEPER_ENGINE = 'none'
  await p.apply()
  expect(await p.condition('plain', 'MarkerPublished')).toMatchObject({ status: 'True', reason: 'UserOwned' })
  delete p.env.SANDKEEPER_ENGINE
  expect(kinds(await p.apply())).toEqual(['marker.publish'])
  expect(await p.condition('plain', 'MarkerPublished')).toMatchObject({ reason: 'RootOwned' })
})

test('a create that fails leaves no Error record behind', async () => {
  const p = stage.testProject()
  p.declare(echo('lost', { image: 'absent:1' }))
  const failed = await p.json('reconcile')
  expect(codes(failed)).toEqual(['image.missing', 'openshell.failed'])
  expect(failed.steps.at(-1)).toMatchObject({ kind: 'sandbox.delete', rollback: true, status: 'done' })
  expect((await stage.openshell('sandbox', 'list', '-o', 'json')).stdout).toBe('[]')
})
