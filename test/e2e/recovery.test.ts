import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { recoveryScenarios } from '../scenarios/recovery.ts'
import { killDuring } from '../support/kill.ts'
import { codes, echo, host, RANGES, testProject } from '../support/project.ts'
import { hasRestic } from '../support/restic.ts'
import { HAS_SOPS } from '../support/sops.ts'

const local = { spec: { runtime: 'local', portRanges: RANGES }, env: {} }

describe.skipIf(!hasRestic || !HAS_SOPS)('the echo agent on the local runtime', () =>
  recoveryScenarios(() => {
    const repository = mkdtempSync(join(tmpdir(), 'sk-restic-'))
    return {
      hosts: { east: local, west: local },
      backup: { repository },
      secrets: {},
      allow: ['local', 'backup'],
      agent: echo,
      command: 'sandkeeper-echo',
      memory: (p, name) => p.sh(name, 'cat .echo/memory.jsonl'),
      lose: (p) => p.run('destroy', '--all', '--yes', '--no-snapshot'),
      close: () => rmSync(repository, { recursive: true }),
    }
  }),
)

test.skipIf(!hasRestic)('a saved plan recovers a sandbox, and a killed recovery is finished', async () => {
  const p = testProject({ hostSpec: null, env: { PASSWORD: 'repository-password' } })
  const backup = { repository: join(p.dir, 'backups'), password: { fromEnv: 'PASSWORD' } }
  p.declare(host({ ...local.spec, backup }), echo('a'))
  await p.apply()
  await p.run('chat', 'a', 'remember this')
  await p.run('backup', 'create', 'a')
  const lose = async () => {
    await p.run('destroy', 'a', '--yes', '--no-snapshot')
    rmSync(p.state, { recursive: true })
  }

  await lose()
  await p.plan('--recover', '--out', 'plan.json')
  expect(await p.json('apply', 'plan.json')).toMatchObject({ exitCode: 0, problems: [] })

  await lose()
  await killDuring(p, 'a', ['reconcile', '--recover'], ['snapshot.restore'])
  await p.apply('--recover')
  expect(await p.sh('a', 'cat .echo/memory.jsonl')).toBe('"remember this"')
})

test.each(['--recover --watch', '--start-fresh', '--recover --start-fresh -n a'])(
  'reconcile refuses %s',
  async (flags) => expect(codes(await testProject().json('reconcile', ...flags.split(' ')))).toEqual(['usage']),
)
