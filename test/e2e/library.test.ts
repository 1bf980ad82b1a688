// The library as a user gets it: packed, unpacked into node_modules, and called from programs of their own.
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join, resolve } from 'node:path'
import { execa } from 'execa'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { BASE, codes, echo, kinds, testProject } from '../support/project.ts'

const SOURCES = [
  'agents',
  'reconcilers',
  'controller',
  'build.js',
  'prepare.js',
  'package.json',
  'tsconfig.json',
  'tsconfig.types.json',
]
const EXAMPLE = /```js\n(.*?)```/s.exec(readFileSync('docs/library.md', 'utf8'))[1]
const root = mkdtempSync(join(tmpdir(), 'sk-library-'))
const app = join(root, 'app')
const installed = join(app, 'node_modules/sandkeeper')
const node = (args, options = {}) =>
  execa(process.execPath, args, { cwd: app, extendEnv: false, env: { PATH: process.env.PATH, HOME: app }, ...options })

beforeAll(async () => {
  // Packing rebuilds dist/, which other tests are using, so it runs in a copy.
  const copy = join(root, 'source')
  for (const path of SOURCES) cpSync(path, join(copy, path), { recursive: true })
  symlinkSync(resolve('node_modules'), join(copy, 'node_modules'))
  const { dependencies, version } = JSON.parse(readFileSync('package.json', 'utf8'))
  await execa('npm', ['pack', '--offline', '--ignore-scripts=false', '--cache', join(root, 'cache')], { cwd: copy })
  mkdirSync(installed, { recursive: true })
  await execa('tar', ['-xzf', join(copy, `sandkeeper-${version}.tgz`), '-C', installed, '--strip-components=1'])
  for (const name of [...Object.keys(dependencies), '@types/node']) {
    mkdirSync(dirname(join(app, 'node_modules', name)), { recursive: true })
    symlinkSync(resolve('node_modules', name), join(app, 'node_modules', name))
  }
}, 180_000)
afterAll(() => rmSync(root, { recursive: true, force: true }))

/** Runs `body` in a program that must print nothing and end by itself. Returns what `body` returns. */
async function program(projects, body) {
  const options = projects.map((p) => ({ stateDir: p.state, env: p.env, paths: [join(p.dir, 'specs')] }))
  writeFileSync(
    join(app, 'program.mjs'),
    `import { writeFileSync } from 'node:fs'
    import { createSandkeeper } from 'sandkeeper'
    const instances = ${JSON.stringify(options)}.map(({ paths, ...rest }) => ({ ...createSandkeeper(rest), paths }))
    const main = async ([a, b]) => { ${body} }
    writeFileSync('result.json', JSON.stringify(await main(instances)))`,
  )
  const { stdout, stderr } = await node(['program.mjs'])
  expect({ stdout, stderr }).toEqual({ stdout: '', stderr: '' })
  return JSON.parse(readFileSync(join(app, 'result.json'), 'utf8'))
}

test('the example in the docs runs', async () => {
  const cli = (...args) => node([join(installed, 'dist/sandkeeper.cjs'), '--state-dir', 'demo-state', ...args])
  onTestFinished(() => cli('destroy', '--all', '--yes', '--no-snapshot'))
  writeFileSync(join(app, 'example.mjs'), EXAMPLE)
  const { stdout, stderr } = await node(['example.mjs'])
  expect(stderr).toBe('')
  expect(stdout).toMatch(/^hello: .*\nListening on http:\/\/127\.0\.0\.1:\d+\nSteps left: 0\nSaved \/.*demo-state.*$/s)
  expect(JSON.parse((await cli('status', '-o', 'json')).stdout).sandboxes).toEqual([])
})

test('the example compiles against the declarations, and a wrong call does not', async () => {
  const wrong = `// @ts-expect-error\nawait sandkeeper.plan({ paths: 'demo' })\n// @ts-expect-error\nsteps[0]?.missing\n`
  writeFileSync(join(app, 'example.mts'), `${EXAMPLE}${wrong}`)
  const flags = ['--noEmit', '--strict', '--module', 'nodenext', '--target', 'es2023', '--lib', 'es2023']
  const { stdout, exitCode } = await node(
    [resolve('node_modules/@typescript/native/bin/tsc'), ...flags, 'example.mts'],
    {
      reject: false,
    },
  )
  expect({ stdout, exitCode }).toEqual({ stdout: '', exitCode: 0 })
}, 120_000)

test('two instances in one process have their own state and secrets', async () => {
  const projects = ['first-secret', 'second-secret'].map((KEY, at) => {
    const portRanges = { echo: { api: `${BASE + at * 10}-${BASE + at * 10 + 9}` } }
    const p = testProject({ env: { KEY: KEY.repeat(3) }, hostSpec: { runtime: 'local', portRanges } })
    p.declare(echo('same', { serverKey: { fromEnv: 'KEY' } }))
    return p
  })
  const { applied, listed, unknown, refused, stale, invalid } = await program(
    projects,
    `const { plan } = await b.plan({ paths: b.paths })
    const applied = await Promise.all([a.reconcile({ paths: a.paths }), b.apply(plan)])
    await a.snapshots.create({ all: true })
    return {
      applied,
      listed: [await a.snapshots.list(), await b.snapshots.list()],
      unknown: await a.status({ name: ['other'] }),
      refused: await a.destroy({ all: true, confirm: () => false }),
      stale: await b.apply(plan),
      invalid: await b.apply({}),
    }`,
  )
  expect(applied).toMatchObject(
    [BASE, BASE + 10].map((api) => ({ problems: [], sandboxes: [{ ready: true, ports: { api } }] })),
  )
  for (const [at, p] of projects.entries()) {
    expect((await p.json('key', 'same')).key).toBe(p.env.KEY)
    expect({ ...listed[at], exitCode: 0 }).toEqual(await p.json('snapshot', 'list'))
  }
  expect(listed.map(({ snapshots }) => snapshots.length)).toEqual([1, 0])
  expect([unknown, refused, stale, invalid].map((each) => codes(each)[0])).toEqual([
    'sandbox.unknown',
    'consent.refused',
    'plan.stale',
    'plan.invalid',
  ])
})

test('an abort stops between steps, and leaves no agent down', async () => {
  const p = testProject()
  p.declare(echo('a'))
  const { early, finished, restarted, status } = await program(
    [p],
    `const abortAfter = (kind) => {
      const stop = new AbortController()
      const onProgress = ({ type, step }) => {
        if (type !== 'stepEnded' || step.kind !== kind) return
        stop.abort()
        throw new Error('a fault of the caller')
      }
      return { paths: a.paths, signal: stop.signal, onProgress }
    }
    return {
      early: await a.reconcile(abortAfter('sandbox.create')),
      finished: await a.reconcile({ paths: a.paths }),
      restarted: await a.restart('a', abortAfter('agent.stop')),
      status: await a.status(),
    }`,
  )
  expect(codes(early)).toEqual(['run.interrupted', 'progress.failed'])
  expect(kinds(early)).not.toContain('agent.start')
  expect(finished.problems).toEqual([])
  expect(kinds(restarted)).toEqual(expect.arrayContaining(['agent.stop', 'agent.start']))
  expect(codes(restarted)).toContain('progress.failed')
  expect(status.sandboxes).toMatchObject([{ name: 'a', ready: true }])
})

test('a watcher that is aborted frees its lock, and lets the program end', async () => {
  const p = testProject()
  p.declare(echo('a'))
  const results = await program(
    [p],
    `const watch = () => {
      const stop = new AbortController()
      const onProgress = ({ type, sandbox }) => type === 'watched' && sandbox === 'a' && stop.abort()
      return a.watch({ paths: a.paths, signal: stop.signal, onProgress })
    }
    return [await watch(), await watch()]`,
  )
  expect(results.map(codes)).toEqual([[], []])
  expect((await p.status('a')).ready).toBe(true)
})
