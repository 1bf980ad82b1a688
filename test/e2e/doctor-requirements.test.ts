import { expect, test } from 'vitest'
import { checkNode } from '../../controller/operations/doctor/machine.ts'
import { checkLandlock } from '../../controller/operations/doctor/requirements.ts'
import { echo } from '../support/project.ts'
import { standInProject } from '../support/stand-in-project.ts'

const REQUIREMENTS = ['gateway-version', 'engine-version', 'landlock', 'path-credentials', 'workspace-mode']

async function runDoctor(p) {
  const checks = (await p.json('doctor')).checks.filter(({ check }) => REQUIREMENTS.includes(check))
  return Object.fromEntries(
    checks.map(({ check, status, message, next }) => [check, `${status}: ${message} / ${next}`]),
  )
}
const isOk = expect.stringMatching(/^ok: /)

test.each([
  ['docker', '20.10.24+dfsg1', /^error: docker is version 20\.10\.24\S*, .* requires 28 or later/],
  ['podman', '4.9.3', /^error: podman is version 4\.9\.3, .* requires 5 or later/],
])('doctor names a %s and a kernel that are too old for OpenShell 0.1', async (driver, engineVersion, expected) => {
  const { os, p } = await standInProject({ version: '0.1.15', driver })
  expect(await runDoctor(p)).toEqual({ 'engine-version': isOk, landlock: isOk })
  os.configure({ engineVersion, kernel: '5.15.0-122-generic' })
  expect(await runDoctor(p)).toEqual({
    'engine-version': expect.stringMatching(expected),
    landlock: expect.stringMatching(/^warning: .*5\.15\.0.*Landlock ABI 3.*6\.2/),
  })
  os.configure({ version: '0.0.116' })
  expect(await runDoctor(p)).toEqual({})
})

test('a new kernel without the Landlock module is an error', () => {
  expect(checkLandlock('6.12.0', 'capability,yama,apparmor\n').status).toBe('error')
  expect(checkLandlock('6.12.0', 'capability,apparmor,landlock\n').status).toBe('ok')
})

test.each([
  ['0.1.16', '0.1.15'],
  ['0.0.117-dev.3+g1234567', '0.0.116'],
])('doctor warns that gateway %s is newer than %s', async (version, newest) => {
  const { p } = await standInProject({ version })
  expect((await runDoctor(p))['gateway-version']).toMatch(
    new RegExp(`^warning: .*${newest} is the newest.*--self-test$`),
  )
})

test('doctor names the sandboxes that need path_subtree', async () => {
  const { os, p } = await standInProject({ version: '0.1.9' }, { TOKEN: 'test-token' })
  expect((await runDoctor(p))['path-credentials']).toMatch(/^warning: .*path_subtree from 0\.1\.10/)
  const TOKEN = { fromEnv: 'TOKEN', hosts: ['api.example.com'], placement: { path: '/bot{credential}' } }
  p.declare(echo('bot', { credentials: { TOKEN } }), echo('other'))
  expect((await runDoctor(p))['path-credentials']).toMatch(/^error: .*: bot \/ Upgrade the gateway/)
  os.configure({ version: '0.1.10' })
  expect(await runDoctor(p)).not.toHaveProperty('path-credentials')
})

test("doctor names the VM driver's rule for /sandbox, and the images that sandkeeper cannot vouch for", async () => {
  const { os, p } = await standInProject({ version: '0.1.15' })
  os.configure({ driver: 'vm' })
  p.declare(echo('built-in'))
  expect(await runDoctor(p)).toEqual({ 'workspace-mode': isOk })
  p.declare(echo('built-in'), echo('custom', { image: 'plain:1' }))
  expect((await runDoctor(p))['workspace-mode']).toMatch(/^warning: .*VM driver.* images of: custom$/)
})

test('doctor requires Node 26', () => {
  expect(['25.9.0', '26.0.0'].map((version) => checkNode(version).status)).toEqual(['error', 'ok'])
})
