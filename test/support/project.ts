import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join, resolve } from 'node:path'
import { execa } from 'execa'
import { expect, onTestFinished } from 'vitest'
import { stringify } from 'yaml'

export const CLI = resolve('dist/sandkeeper.cjs')

/** Each worker has ports of its own, below the ephemeral range. */
export const BASE = 21_000 + Number(process.env.VITEST_POOL_ID ?? 0) * 200

const document = (kind) => (name, spec, labels?) => ({
  apiVersion: 'sandkeeper/v1',
  kind,
  metadata: { name, labels },
  spec,
})
export const sandbox = document('Sandbox')
export const host = (spec, name = 'test') => document('Host')(name, spec)
export const agent = document('Agent')
export const echo = (name, spec = {}, labels?) => sandbox(name, { agent: 'echo', ...spec }, labels)

export const RANGES = {
  echo: { api: `${BASE}-${BASE + 19}` },
  hermes: { api: `${BASE + 20}-${BASE + 30}`, dashboard: `${BASE + 40}-${BASE + 50}` },
  openclaw: { api: `${BASE + 60}-${BASE + 70}` },
}

export const kinds = ({ steps }, name?) =>
  steps.filter((step) => !name || step.sandbox === name).map(({ kind }) => kind)
export const codes = ({ problems }) => problems.map(({ code }) => code)

/** A folder of specs, a state folder, and the built program to run on them. */
export function project({ env = {}, hostSpec = { runtime: 'local', portRanges: RANGES } } = {}) {
  const dir = mkdtempSync(join(tmpdir(), 'sk-'))
  const state = join(dir, 'state')
  const transcript = []
  const self = {
    dir,
    state,
    transcript,
    env: { PATH: process.env.PATH, HOME: dir, ...env, SANDKEEPER_STATE_DIR: state },

    write(path, content, options?) {
      mkdirSync(dirname(join(dir, path)), { recursive: true })
      writeFileSync(join(dir, path), content, options)
    },
    /** Replaces all sandboxes of the folder. */
    declare(...documents) {
      self.write('specs/fleet.yaml', documents.map((each) => stringify(each)).join('---\n'))
    },
    spawn: (args, options = {}) =>
      execa(process.execPath, [CLI, ...args], {
        cwd: dir,
        extendEnv: false,
        reject: false,
        stdin: 'input' in options ? 'pipe' : 'ignore',
        ...options,
        env: { ...self.env, ...options.env },
      }),
    async run(...args) {
      const result = await self.spawn(args)
      if (args[0] !== 'key' && args[0] !== 'exec') transcript.push(result.stdout, result.stderr)
      return result
    },
    /** What an apply prints into a pipe, with a stdin that never closes. */
    piped: async () =>
      (
        await execa('sh', ['-c', '"$0" "$1" reconcile 2>&1 | cat', process.execPath, CLI], {
          cwd: dir,
          env: self.env,
          stdin: 'pipe',
        })
      ).stdout,
    async json(...args) {
      const { stdout, exitCode } = await self.run(...args, '-o', 'json')
      return { ...JSON.parse(stdout), exitCode }
    },
    plan: (...args) => self.json('reconcile', '--dry-run', ...args),
    /** Applies, and insists that it worked. */
    async apply(...args) {
      const result = await self.json('reconcile', ...args)
      expect(result.problems.filter(({ severity }) => severity === 'error')).toEqual([])
      expect(result.exitCode).toBe(0)
      return result
    },
    status: async (name) => (await self.json('status', name)).sandboxes[0],
    condition: async (name, type) => (await self.status(name)).conditions.find((each) => each.type === type),
    /** Runs a script in a sandbox. $R is where its root lies. */
    async sh(name, script) {
      const { stdout, stderr, exitCode } = await self.run(
        'exec',
        name,
        '--',
        'sh',
        '-c',
        `R=$SANDKEEPER_GUEST_ROOT; ${script}`,
      )
      expect({ exitCode, stderr }).toMatchObject({ exitCode: 0 })
      return stdout
    },
    launchRecord: async (name, process = 'api') =>
      JSON.parse(await self.sh(name, `cat $R/run/sandkeeper-agent/${process}.launch`)),
    registry: () => JSON.parse(readFileSync(join(state, 'registry.json'), 'utf8')).sandboxes,
    async close() {
      await self.run('destroy', '--all', '--yes', '--no-snapshot')
      rmSync(dir, { recursive: true, force: true })
    },
  }
  if (hostSpec) self.write('specs/host.yaml', stringify(host(hostSpec)))
  return self
}

/** A project that is destroyed when the current test ends. */
export function testProject(options?) {
  const made = project(options)
  onTestFinished(made.close)
  return made
}
