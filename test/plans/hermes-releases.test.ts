import { expect, test } from 'vitest'
import { matcher } from '../../agents/shared/glob.ts'
import { checkSandbox } from '../../reconcilers/spec/check-sandbox.ts'
import { buildDesired } from '../../reconcilers/spec/build-desired.ts'
import { load } from '../model/host.ts'

const SOURCE = 'https://git.test/hermes'
const TAG = 'v2026.9.24'
const inference = { baseUrl: 'https://m.test/v1', model: 'm' }
const place = { runtime: 'openshell', gateway: 'lab', workspace: 'default' }

function outcome(image, createdVersion?) {
  const declared = load('a', { image, inference, network: { allow: ['pypi.test'] } })
  const desired = buildDesired(declared, { place, createdVersion })
  const rules = Object.values(desired.policy.network_policies)
  return {
    findings: checkSandbox(declared),
    args: desired.image.build.args,
    admitsOwnPython: rules.map(({ binaries }) =>
      matcher(binaries.map(({ path }) => path))('/opt/hermes/tools/python-3.14/bin/python3.14'),
    ),
  }
}

test.each([
  [{ version: '0.19.0' }],
  [{ version: 'v0.19.0' }],
  [{ version: '0.9.1' }],
  [{ version: '0.19.0.post1' }],
  [{ version: '0.21.5', args: { BASE: 'with-my-index:1' } }],
])('%j is left to pip, with no argument or binary added', (image) => {
  const args = { ...image.args, VERSION: image.version }
  expect(outcome(image)).toEqual({ findings: [], args, admitsOwnPython: [false, false] })
})

test.each([
  [{ version: TAG }, { METHOD: 'image', BASE: `docker.io/nousresearch/hermes-agent:${TAG}` }],
  [{ version: 'v1.0.8' }, { METHOD: 'image', BASE: 'docker.io/nousresearch/hermes-agent:v1.0.8' }],
  [
    { version: 'v0.21.6', args: { SOURCE } },
    { METHOD: 'source', SOURCE },
  ],
  [{ version: 'v0.22.0' }, { METHOD: 'image', BASE: 'docker.io/nousresearch/hermes-agent:v0.22.0' }],
  [
    { version: TAG, args: { BASE: 'mirror.test/hermes:1' } },
    { METHOD: 'image', BASE: 'mirror.test/hermes:1' },
  ],
  [
    { version: TAG, args: { SOURCE } },
    { METHOD: 'source', SOURCE },
  ],
  [
    { version: 'my-tag', args: { SOURCE } },
    { METHOD: 'source', SOURCE },
  ],
])('%j is built with %j, and every rule admits its Python', (image, args) => {
  expect(outcome(image)).toEqual({
    findings: [],
    args: { ...args, VERSION: image.version },
    admitsOwnPython: [true, true],
  })
})

test.each([[undefined], [{ version: '1.0.8' }]])('a new sandbox with the image %j gets v1.0.8', (image) => {
  expect(outcome(image)).toEqual(outcome({ version: 'v1.0.8' }))
})

test.each([[{ BASE: 'my-node:1' }], [{ EXTRAS: 'messaging' }]])(
  '%j without a version still installs 0.19.0',
  (args) => {
    expect(outcome({ args })).toEqual(outcome({ version: '0.19.0', args }))
  },
)

test('a sandbox keeps its tag when the spec stops naming it', () => {
  expect(outcome(undefined, TAG)).toEqual(outcome({ version: TAG }))
})

test.each([
  [{ version: '0.21.5' }, 'version', /0.21.5 is not on PyPI.*such as v2026.9.24/],
  [{ version: '0.19.1' }, 'version', /0.19.1 is not on PyPI/],
  [{ version: '2026.8.3' }, 'version', /such as v2026.8.3/],
  [{ version: 'v1.0.8', args: { SOURCE } }, 'version', /cannot be built from.*nousresearch\/hermes-agent:v1.0.8/],
  [{ version: 'latest' }, 'version', /"latest" names no fixed release/],
  [{ args: { SOURCE } }, 'args', /SOURCE needs image.version/],
])('%j is refused', (image, field, text) => {
  const { findings } = outcome(image)
  expect(findings).toMatchObject([{ path: ['image', field], code: 'spec.unsupported' }])
  expect(`${findings[0].message} ${findings[0].next}`).toMatch(text)
})

test('the local runtime, which builds no image, only warns that a version has no effect', () => {
  expect(checkSandbox({ ...load('a', { image: { version: '0.21.5' } }), host: { runtime: 'local' } })).toMatchObject([
    { code: 'local.ignored', severity: 'warning' },
  ])
})
