// Policy fields and paths that depend on OpenShell's release.
import { expect, test } from 'vitest'
import { stringify } from 'yaml'
import { addRuntimePaths } from '../../controller/runtimes/openshell/policy.ts'
import { loadSpecs } from '../../controller/sources/specs/load.ts'
import { folderWith } from '../support/folder.ts'
import { echo } from '../support/project.ts'

async function listProblems(policy, files = {}) {
  const { problems } = await loadSpecs([folderWith({ 'a.yaml': stringify(echo('a', { policy })), ...files })])
  return problems.map(({ severity, code, message, next }) => `${severity} ${code}: ${message}. ${next}`)
}

const withFields = (fields) => ({
  network_policies: { own: { endpoints: [{ host: 'a.test', port: 443, ...fields }], binaries: [{ path: '/x' }] } },
})

test.each([
  [{ acess: 'full' }, /^error spec.unknown-key: unknown key "acess".*Did you mean "access"/],
  [{ forward_requst_id: true }, /^error spec.unknown-key: .*Did you mean "forward_request_id"/],
  [{ compress_requests: true }, /^warning spec.unknown-key: unknown key "compress_requests"/],
])('the endpoint field %j is reported inline and in a file', async (fields, expected) => {
  const policy = withFields(fields)
  expect(await listProblems(policy)).toEqual([expect.stringMatching(expected)])
  expect(await listProblems('p.json', { 'p.json': JSON.stringify(policy) })).toEqual([expect.stringMatching(expected)])
})

test('a Cedar file is refused by name', async () => {
  expect(await listProblems('p.cedar', { 'p.cedar': 'permit (principal, action, resource);' })).toEqual([
    expect.stringMatching(/^error spec.policy: policy names a Cedar file/),
  ])
})

test.each([
  [{ validatesCreate: true, driver: 'podman' }, true],
  [{ validatesCreate: true }, true],
  [{ validatesCreate: true, driver: 'docker' }, false],
  [{ driver: 'podman' }, false],
])('with the capabilities %j, GPU devices are added: %s', (capabilities, expected) => {
  const request = { policy: { filesystem_policy: { read_write: ['/tmp'] } }, resources: { gpu: 1 } }
  const { read_write } = addRuntimePaths(request, capabilities).filesystem_policy
  expect(['/dev/nvidiactl', '/dev/nvidia0'].map((path) => read_write.includes(path))).toEqual([expected, expected])
})
