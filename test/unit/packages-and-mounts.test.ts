import { homedir } from 'node:os'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { stringify } from 'yaml'
import { withMounts } from '../../controller/runtimes/openshell/mounts.ts'
import { dockerfileOf } from '../../controller/runtimes/openshell/packages.ts'
import { loadSpecs } from '../../controller/sources/specs/load.ts'
import { revisionOf } from '../../reconcilers/model/desired.ts'
import { buildDesired } from '../../reconcilers/spec/build-desired.ts'
import { folderWith } from '../support/folder.ts'
import { echo, host } from '../support/project.ts'

async function load(spec, { hostSpec = {}, files = {}, ...options } = {}) {
  const dir = folderWith({
    'fleet/a.yaml': stringify(echo('a', spec)),
    'host.yaml': stringify(host(hostSpec)),
    'fleet/docs/letter.txt': '',
    ...files,
  })
  const specs = await loadSpecs([dir], options)
  const said = specs.problems.map(({ severity, message }) => `${severity}: ${message}`)
  const place = { runtime: 'openshell', gateway: 'g', workspace: 'w' }
  return { ...specs, dir, said, desired: specs.sandboxes[0] && buildDesired(specs.sandboxes[0], { place }) }
}

describe('packages', () => {
  test('names are taken as their tools write them', async () => {
    const packages = {
      apt: ['g++', 'libstdc++6:arm64', 'jq=1.6-2.1+deb12u1', 'python3.11', '7zip'],
      pip: ['pandas', 'Foo_Bar==2.*', 'httpx[http2,socks]>=0.27, <1', 'a ~= 1.4'],
      npm: ['JSONStream', 'a@1', '@scope/name@^1.2.0', 'b@latest', 'c@>=1 <3'],
    }
    expect((await load({ packages })).said).toEqual([])
  })

  const HOSTILE = [
    '-y',
    '--index-url=x',
    'a b',
    'a;b',
    '$(a)',
    '`a`',
    'a\nb',
    'a\n',
    './a',
    '/a',
    'a/b',
    'https://x.test/a',
    '',
  ]
  test.each([
    ['apt', ['curl-', 'a=1-', '~i', 'a*']],
    [
      'pip',
      [
        'a.tar.gz',
        'a-1-py3-none-any.whl[b]',
        'a @ file:///x',
        'git+ssh://x.test/a',
        'a==1 --pre',
        'a; os_name=="posix"',
      ],
    ],
    ['npm', ['a.tgz', 'a@b.tgz', 'a@.', 'a@file:x', 'a@npm:b', 'github:a/b', 'a@~/x']],
  ])('no entry of %s is an option, a command, a path or a URL', async (manager, more) => {
    for (const name of [...HOSTILE, ...more]) {
      const { said } = await load({ packages: { [manager]: [name] } })
      expect(said, name).toEqual([expect.stringMatching(/^error: .*package's name, such as/s)])
    }
  })

  test('order, repeats and empty lists change no revision', async () => {
    const revision = async (packages) => revisionOf((await load({ packages })).desired)
    expect(await revision({ pip: ['b', 'a', 'b'], apt: [] })).toBe(await revision({ pip: ['a', 'b'] }))
    expect(await revision({ pip: [] })).toBe(await revision(undefined))
    expect(await revision({ pip: ['a'] })).not.toBe(await revision({ npm: ['a'] }))
  })

  test("the layer installs as root, without a shell, and ends as the base's user", () => {
    const layer = { base: 'base:1', packages: { pip: ['a>=1'], apt: ['b'] } }
    expect(dockerfileOf(layer, '1000:1000')).toMatch(
      /^FROM base:1\nUSER 0\nCOPY .*\nRUN \[.*"apt","b"\]\nRUN \[.*"pip","a>=1"\]\nUSER 1000:1000\n$/,
    )
    expect(dockerfileOf(layer, '')).not.toContain('USER')
  })
})

describe('mounts', () => {
  const at = (...targets) => ({ mounts: targets.map((to) => ({ from: 'docs', to })) })

  test('are read-only by default, in a fixed order, and admitted by the policy', async () => {
    const mounts = [
      { from: 'docs', to: '/sandbox/docs/', writable: false },
      { from: './docs', to: '/mnt/out', writable: true },
    ]
    const { desired, dir, said } = await load({
      mounts,
      openshell: { driverConfig: { docker: { mounts: ['own'], x: 1 } } },
    })
    expect(said).toEqual([])
    const bind = { type: 'bind', source: join(dir, 'fleet/docs') }
    expect(withMounts(desired, 'docker').docker).toEqual({
      x: 1,
      mounts: [
        'own',
        { ...bind, target: '/mnt/out', read_only: false },
        { ...bind, target: '/sandbox/docs', read_only: true },
      ],
    })
    expect(desired.policy.filesystem_policy.read_only).toContain('/sandbox/docs')
    expect(desired.policy.filesystem_policy.read_write).toContain('/mnt/out')
  })

  test.each([
    [at('docs'), /must be an absolute path/],
    [at('/sandbox/../etc'), /must be an absolute path/],
    [at('/sandbox/a:rw'), /must be an absolute path/],
    [at('/'), /must be an absolute path/],
    [at('/sandbox'), /the sandbox needs \/sandbox/],
    [at('/usr/local/bin'), /the sandbox needs \/usr/],
    [at('/opt'), /the sandbox needs \/opt\/openshell/],
    [at('/sandbox/.echo/'), /the sandbox needs \/sandbox\/.echo/],
    [at('/sandbox/.echo/docs'), /in the agent's home/],
    [at('/mnt/a/', '/mnt/a'), /another folder is mounted at \/mnt\/a/],
    [at('/mnt/a/b', '/mnt/a'), /another folder is mounted at \/mnt\/a\/b/],
    [{ mounts: [{ from: 'nothing', to: '/mnt/a' }] }, /cannot use nothing: it does not exist/],
    [{ mounts: [{ from: 'docs/letter.txt', to: '/mnt/a' }] }, /it is not a folder/],
    [{ mounts: [{ from: 'docs:/etc', to: '/mnt/a' }] }, /no path with a ":"/],
  ])('%j is refused', async (spec, why) => {
    const { problems } = await load(spec)
    expect(problems).toMatchObject([
      { severity: 'error', message: expect.stringMatching(why), at: { line: expect.any(Number) } },
    ])
  })

  test("another machine's folder need not exist where specs are only checked", async () => {
    const spec = { mounts: [{ from: '/no/such/folder', to: '/mnt/a' }] }
    expect((await load(spec, { everyHost: true })).said).toEqual([expect.stringMatching(/^warning: /)])
    expect((await load(spec)).said).toEqual([expect.stringMatching(/^error: /)])
  })

  test('the home folder, and a writable folder with the spec, get a warning', async () => {
    const mounts = [
      { from: homedir(), to: '/mnt/a' },
      { from: '.', to: '/mnt/b', writable: true },
    ]
    expect((await load({ mounts })).said.join()).toMatch(/^warning.*whole home folder.*warning.*change its own spec$/)
  })

  test.each(['.ssh', '.config', '.local/state/sandkeeper/snapshots'])(
    'so does ~/%s, which holds keys',
    async (path) => {
      const { said } = await load({ mounts: [{ from: `~/${path}`, to: '/mnt/a' }] }, { everyHost: true })
      expect(said).toContainEqual(expect.stringMatching(/^warning: .*the agent can reach ~\/\S+, which holds keys/))
    },
  )

  test("a Host's default starts at the Host's file, and what lies in it is no spec and is not watched", async () => {
    const files = { 'shared/b.yaml': stringify(echo('written-by-agent')) }
    const hostSpec = { defaults: { mounts: [{ from: 'shared', to: '/mnt/a', writable: true }] } }
    const { desired, dir, sandboxes, named } = await load({}, { hostSpec, files })
    expect(desired.mounts[0].from).toBe(join(dir, 'shared'))
    expect([sandboxes.length, named]).toEqual([1, []])
  })
})

describe('on the local runtime', () => {
  const hostSpec = { runtime: 'local' }
  const added = { packages: { pip: ['a'] }, mounts: [{ from: 'nothing', to: '/mnt/a' }] }

  test.each(
    Object.entries({
      ...added,
      image: 'plain:1',
      resources: { cpu: 1 },
      network: { allow: ['example.com:443'] },
      policy: { filesystem_policy: { read_only: ['/data'] } },
      providers: ['shared'],
      openshell: { gateway: 'lab' },
      readOnlyConfig: true,
    }),
  )('%s is a warning', async (field, value) => {
    const { said } = await load({ agent: 'hermes', [field]: value }, { hostSpec })
    expect(said).toEqual([expect.stringContaining(`warning: ${field} has no effect on the local runtime`)])
  })

  test("so is a Host's gateway, and not a field that asks for nothing", async () => {
    const { problems } = await load(
      { providers: [], readOnlyConfig: false },
      { hostSpec: { ...hostSpec, openshell: { gateway: 'lab' } } },
    )
    expect(problems).toMatchObject([{ code: 'local.ignored', at: { file: expect.stringMatching(/host.yaml$/) } }])
  })

  test('packages and mounts ask for no new sandbox', async () => {
    const revision = async (spec) => revisionOf((await load(spec, { hostSpec })).desired)
    expect(await revision(added)).toBe(await revision({}))
  })
})
