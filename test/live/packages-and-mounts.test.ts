import { hash, randomBytes } from 'node:crypto'
import { chmodSync, mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { packagesAndMounts } from '../scenarios/packages-and-mounts.ts'
import { DEB_PROGRAM, makeWheel, mockNpmRegistry, PACKAGES, writeFiles } from '../support/packages.ts'
import { until } from '../support/until.ts'
import { ENGINE } from './lab.ts'
import { useLiveStage } from './stage.ts'

const MOUNT_SETTINGS = {
  '0.0': 'enable_bind_mounts = true',
  '0.1': `enable_bind_mounts = true\nallow_driver_config = true\n[openshell.drivers.${ENGINE}.resource_admission]\nenabled = false`,
}
const stage = useLiveStage()

/** A folder to build: the echo agent, on a base whose package sources hold one package each. */
async function makeImageFolder(dir) {
  await makeWheel(dir)
  const registry = await mockNpmRegistry(dir)
  await stage.run('npm', ['cache', 'add', ...PACKAGES.npm, '--registry', registry.url, '--cache', join(dir, 'npm')])
  await registry.close()

  const control = 'Package: greet-deb\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: greets\n'
  writeFiles(dir, { 'deb/DEBIAN/control': control, 'deb/usr/bin/greet-deb': DEB_PROGRAM })
  await stage.run('dpkg-deb', ['--build', '-Zgzip', 'deb', 'greet.deb'], { cwd: dir })
  const deb = readFileSync(join(dir, 'greet.deb'))
  await stage.engine([
    'build',
    '-t',
    'plain:26',
    '--build-arg',
    'BASE=docker.io/library/node:26-bookworm-slim',
    'dist/agents/echo',
  ])
  writeFiles(dir, {
    Packages: `${control}Filename: ./greet.deb\nSize: ${deb.length}\nSHA256: ${hash('sha256', deb)}\n`,
    Dockerfile: `FROM plain:26
      USER 0
      COPY . /sources
      RUN echo 'deb [trusted=yes] file:/sources ./' >/etc/apt/sources.list
      ENV PIP_NO_INDEX=1 PIP_FIND_LINKS=/sources/wheels npm_config_cache=/sources/npm npm_config_registry=${registry.url}
      USER sandbox`,
  })
}

describe('the echo agent, from a folder', () => {
  let dir
  beforeAll(() => makeImageFolder((dir = mkdtempSync(join(tmpdir(), 'sk-packages-')))))
  afterAll(() => rmSync(dir, { recursive: true }))
  const { p, name, declare, mounts, onHost } = packagesAndMounts(stage, {
    base: () => ({ image: { build: dir } }),
    packages: PACKAGES,
    permitMounts: () => stage.configureDriver('lab', MOUNT_SETTINGS[stage.line]),
  })

  test('cp takes a file of several pieces there and back', async () => {
    const content = randomBytes(70 << 20)
    p.write('large.bin', content)
    expect((await p.json('cp', 'large.bin', `${name}:/sandbox/`)).problems).toEqual([])
    expect((await p.json('cp', `${name}:/sandbox/large.bin`, 'back.bin')).problems).toEqual([])
    expect(readFileSync(join(p.dir, 'back.bin')).equals(content)).toBe(true)
    expect(await p.sh(name, 'rm large.bin; find /tmp -name "*.part"')).toBe('')
  })

  test("a stopped container's files are rescued without those of its mounts", async () => {
    declare({ packages: PACKAGES, mounts })
    await p.apply('--allow-replace')
    await stage.engine(['kill', await stage.containerOf(name)])
    await until(async () => (await stage.openshell('sandbox', 'list')).stdout.includes('Error'), 60_000)
    declare({ packages: PACKAGES })
    await p.apply('--allow-replace')
    expect(await p.sh(name, 'ls')).toBe('outbox.sandkeeper-kept')
    expect(onHost('outbox')).toEqual(['new.txt', 'old.txt'])
  })
})

test("Hermes's terminal imports a package, reads a mount and cannot write it, and cp brings out what it wrote", async () => {
  const p = stage.testProject()
  writeFiles(p.dir, {
    'documents/letter.txt': 'dear agent',
    'report.py': `import distro
try: open("/sandbox/documents/letter.txt", "w")
except OSError as error: refusal = error.strerror
with open("/sandbox/.hermes/report.txt", "w") as report:
    print(distro.__file__, open("/sandbox/documents/letter.txt").read(), refusal, sep="\\n", file=report)
`,
  })
  // Open to all, so that only the mount forbids the write.
  chmodSync(join(p.dir, 'documents/letter.txt'), 0o666)
  const mounts = [{ from: '../documents', to: '/sandbox/documents' }]
  p.declare(stage.hermes('writer', { packages: { pip: ['distro'] }, mounts }))
  await p.apply()
  expect((await p.json('cp', 'report.py', 'writer:/sandbox')).problems).toEqual([])
  const { stdout } = await p.run('chat', 'writer', 'in the terminal, run `python3 /sandbox/report.py`')
  expect((await p.json('cp', 'writer:report.txt', '.')).problems, stdout).toEqual([])
  expect(readFileSync(join(p.dir, 'report.txt'), 'utf8')).toMatch(
    /^\/usr\/local\/lib\/sandkeeper\/.*\ndear agent\nRead-only file system\n$/,
  )

  // Hermes depends on that package too, and keeps its own copy.
  const own = await p.sh(
    'writer',
    `/opt/hermes/.venv/bin/python -c 'import sys, distro; print(distro.__file__, sys.path[-1])'`,
  )
  expect(own).toMatch(/^\/opt\/hermes\/\S+ \/usr\/local\/lib\/sandkeeper\//)
})
