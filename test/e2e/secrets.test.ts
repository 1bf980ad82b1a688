import { existsSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { describe, expect, onTestFinished, test } from 'vitest'
import { stringify } from 'yaml'
import { createSandkeeper } from '../../controller/index.ts'
import { specSource } from '../../controller/sources/spec-source.ts'
import { health, killTunnel, serve } from '../support/net.ts'
import { BASE, codes, echo, host, RANGES, testProject } from '../support/project.ts'
import { repositoryFor } from '../support/repository.ts'
import { ageKey, HAS_SOPS } from '../support/sops.ts'
import { until } from '../support/until.ts'
import { startWatcher } from '../support/watcher.ts'

const library = (p, env = {}) => createSandkeeper({ env: { ...p.env, ...env } })

/** What the agent has of the test's secrets, and of the age key. */
async function held() {
  const { pid } = (await health(BASE)) ?? {}
  const environment = existsSync(`/proc/${pid}/environ`) ? readFileSync(`/proc/${pid}/environ`, 'utf8') : ''
  const entries = environment.split('\0').filter((entry) => /hush|AGE-SECRET/.test(entry))
  return entries.sort().join(' ')
}

/** A PATH with all that a plan needs, and no sops. */
function pathWithoutSops(p) {
  const folder = join(p.dir, 'bin')
  mkdirSync(folder)
  for (const program of ['sh', 'cat', 'flock']) {
    const found = p.env.PATH.split(delimiter).map((each) => join(each, program))
    symlinkSync(found.find(existsSync), join(folder, program))
  }
  return folder
}

describe.skipIf(!HAS_SOPS)('with the real sops', () => {
  test('secrets from sops, a file and a command reach the agent, follow rotations, and are never shown', async () => {
    const age = ageKey()
    const defaults = { env: { A: { fromSops: 'team.enc.yaml', key: 'bots.a' } } }
    const p = testProject({
      env: { SOPS_AGE_KEY: age.key },
      hostSpec: { runtime: 'local', portRanges: RANGES, defaults },
    })
    const specs = { paths: [join(p.dir, 'specs')] }
    const encrypt = (value) => p.write('specs/team.enc.yaml', age.encrypt('s.yaml', `bots: { a: ${value} }`))
    const declare = (more = {}) => {
      const env = { B: { fromFile: '../.env', key: 'B' }, C: { fromCommand: ['sh', '../manager'] }, ...more }
      p.declare(echo('a', { env }))
    }
    encrypt('hush-a1')
    p.write('.env', 'B="hush-b1"\r\n')
    p.write('manager', 'printf x >>../runs; echo hush-c1')
    declare()

    const keyless = await library(p, { SOPS_AGE_KEY: undefined }).plan(specs)
    expect(keyless.steps).not.toEqual([])
    expect(keyless.problems.map(({ severity, code }) => `${severity} ${code}`)).toEqual([
      'warning secret.unreadable',
      'warning secret.needed',
    ])
    const bare = library(p, { PATH: pathWithoutSops(p) })
    expect((await bare.plan(specs)).problems[0].message).toMatch(/sops is not installed/)
    expect((await bare.doctor(specs)).checks).toContainEqual(
      expect.objectContaining({ check: 'sops', status: 'error' }),
    )

    p.write('bin/systemctl', '#!/bin/sh', { mode: 0o755 })
    const installed = await p.spawn(['service', 'install'], { env: { PATH: join(p.dir, 'bin') } })
    expect(installed.stderr).toContain('the service will lack the secret SOPS_AGE_KEY')
    expect(readFileSync(join(p.dir, '.config/systemd/user/sandkeeper.service'), 'utf8')).not.toContain(age.key)

    p.write('runs', '')
    p.write('plan.json', JSON.stringify(keyless.plan))
    expect(await p.json('apply', 'plan.json')).toMatchObject({ exitCode: 0, problems: [] })
    expect([await held(), readFileSync(join(p.dir, 'runs'), 'utf8')]).toEqual(['A=hush-a1 B=hush-b1 C=hush-c1', 'x'])
    expect((await library(p, { SOPS_AGE_KEY: undefined }).plan(specs)).steps).toEqual([])

    // The edit waits for the command, and the tunnel does not.
    const agent = await health(BASE)
    p.write('manager', 'echo hush-c2; echo hush-c2 >&2; exit 7')
    declare({ TZ: 'CET' })
    await killTunnel(BASE)
    const failed = await p.json('reconcile')
    expect(failed).toMatchObject({ exitCode: 1, problems: [{ code: 'secret.failed', sandbox: 'a' }] })
    expect(failed.problems[0].message).toContain('fromCommand: [sh, ../manager]: sh ended with exit status 7')
    expect(await health(BASE)).toEqual(agent)

    declare()
    const watcher = await startWatcher(p)
    onTestFinished(watcher.stop)
    await until(() => watcher.text().includes('secret.failed'))
    p.write('manager', 'echo hush-c2')
    p.write('.env', 'B=hush-b2\n')
    encrypt('hush-a2')
    await until(async () => (await held()) === 'A=hush-a2 B=hush-b2 C=hush-c2')
    await watcher.stop()

    const stored = ['registry.json', 'events.jsonl'].map((file) => readFileSync(join(p.state, file), 'utf8'))
    expect([...p.transcript, watcher.text(), ...stored, JSON.stringify(keyless)].join()).not.toMatch(/hush|AGE-SECRET/)
  })

  test('a pulled repository runs no command and calls no key service without the word', async () => {
    const vault = await serve(() => [403, {}])
    onTestFinished(vault.close)
    const p = testProject({ env: { VAULT_TOKEN: 'a-token' }, hostSpec: null })
    const repo = await repositoryFor(p)
    const ran = join(p.dir, 'ran')
    const key = { vault_address: `http://127.0.0.1:${vault.port}`, engine_path: 'e', key_name: 'k', enc: 'vault:v1:x' }
    const file = JSON.parse(ageKey().encrypt('s.json', '{"k":"hush"}'))
    file.sops.hc_vault = [{ ...key, created_at: file.sops.lastmodified }]
    p.write('specs/s.json', JSON.stringify(file))
    p.write(
      'specs/host.yaml',
      stringify(host({ runtime: 'local', alerts: { webhook: { fromCommand: ['touch', ran] } } })),
    )
    p.declare(echo('a', { env: { K: { fromSops: 's.json', key: 'k' } } }))
    await repo.commit()

    const pull = (...allow) => ({ git: repo.url, allow: ['local', ...allow] })
    const refused = await library(p).reconcile(pull())
    expect(refused.problems.map(({ message }) => message.split('--allow ')[1]).sort()).toEqual([
      'commands',
      'sops.remote',
    ])
    await library(p).doctor(pull())
    expect([existsSync(ran), vault.requests]).toEqual([false, []])

    expect(codes(await library(p).reconcile(pull('commands', 'sops.remote')))).toContain('secret.needed')
    expect([existsSync(ran), vault.requests[0].url]).toEqual([true, '/v1/e/decrypt/k'])

    // The last good commit is not exempt once the word is taken away.
    await repo.commit()
    const source = await specSource({ stateDir: p.state, env: p.env }, pull('sops.remote'), { writes: true })
    expect((await source._unsafeUnwrap().load()).host).toEqual({})
  })
})
