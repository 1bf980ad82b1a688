import { symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { afterEach, expect, test, vi } from 'vitest'
import { stringify } from 'yaml'
import { loadSpecs } from '../../controller/sources/specs/load.ts'
import { folderWith } from '../support/folder.ts'
import { echo } from '../support/project.ts'

afterEach(() => void vi.unstubAllEnvs())

/** `makeSpec` gets a directory that has a gateway's state in each of its known locations. */
async function loadErrors(makeSpec) {
  const states = ['home/.local/state/openshell', 'home/snap/openshell/common', 'xdg/openshell', 'brew/var/openshell']
  const directories = [...states.map((path) => `${path}/tls`), 'tls', 'home/.local/state/openshell-notes', 'home/docs']
  const root = folderWith(Object.fromEntries(directories.map((path) => [`${path}/file`, ''])))
  symlinkSync(join(root, 'xdg'), join(root, 'link'))
  const variables = { HOME: 'home', XDG_STATE_HOME: 'xdg', HOMEBREW_PREFIX: 'brew', OPENSHELL_LOCAL_TLS_DIR: 'tls' }
  for (const [name, path] of Object.entries(variables)) vi.stubEnv(name, join(root, path))
  const { problems } = await loadSpecs([folderWith({ 'a.yaml': stringify(echo('a', makeSpec(root))) })], {})
  return problems.filter(({ severity }) => severity === 'error')
}
const mount = (path) => (root) => ({ mounts: [{ from: join(root, path), to: '/mnt/a' }] })
const refusal = {
  code: 'spec.mount',
  message: expect.stringContaining("the gateway's CA, keys and database"),
  at: { file: expect.stringContaining('a.yaml'), line: expect.any(Number) },
}

test.each([
  'home/.local/state/openshell',
  'home/.local/state/openshell/tls',
  'home',
  'home/snap',
  'xdg/openshell',
  'brew/var',
  'tls',
  'link/openshell/tls',
])('a mount of %s is refused', async (path) => {
  expect(await loadErrors(mount(path))).toMatchObject([refusal])
})

test.each(['home/docs', 'home/.local/state/openshell-notes'])('a mount of %s is accepted', async (path) => {
  expect(await loadErrors(mount(path))).toEqual([])
})

test('a bind mount in openshell.driverConfig is refused too', async () => {
  const makeSpec = (root) => ({
    openshell: { driverConfig: { docker: { mounts: [{ type: 'bind', source: `${root}/xdg`, target: '/mnt/a' }] } } },
  })
  expect(await loadErrors(makeSpec)).toMatchObject([refusal])
})
