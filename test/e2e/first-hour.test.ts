import { chmodSync, existsSync, mkdirSync } from 'node:fs'
import { execa } from 'execa'
import { expect, onTestFinished, test } from 'vitest'
import { checkNode } from '../../controller/operations/doctor/machine.ts'
import { startStandIn } from '../stand-in/index.ts'
import { BASE, CLI, echo, testProject } from '../support/project.ts'

test('doctor passes a sound host, writes nothing, and names a next command for each fault', async () => {
  const os = await startStandIn()
  onTestFinished(os.close)
  const p = testProject({ env: os.env, hostSpec: { portRanges: { echo: { api: `${BASE}-${BASE + 1}` } } } })
  const faults = async () => {
    const { checks } = await p.json('doctor')
    const found = checks.filter(({ check, status }) => status !== 'ok' && check !== 'lingering')
    return Object.fromEntries(found.map(({ check, next }) => [check, next]))
  }
  p.declare(echo('a'))
  const sound = await p.json('doctor')
  expect(sound.checks.map(({ check }) => check).join(' ')).toBe(
    'node flock state openshell ssh gateway engine images ports lingering',
  )
  expect([sound.exitCode, await faults(), existsSync(p.state)]).toEqual([0, {}, false])

  os.configure({ down: ['other'] })
  mkdirSync(p.state)
  chmodSync(p.state, 0o755)
  p.declare(echo('a', { image: 'absent:1' }), echo('b'), echo('c', { openshell: { gateway: 'other' } }))
  expect(await faults()).toEqual({
    state: `Run: chmod 700 ${p.state}`,
    gateway: expect.stringContaining('openshell status'),
    images: 'Run: docker pull absent:1',
    ports: expect.stringContaining('portRanges'),
  })
  os.inject({ on: 'docker ps', error: 'Cannot connect' })
  expect(await faults()).toMatchObject({ engine: expect.stringContaining('docker info') })
  p.env.PATH = '/nonexistent'
  expect(await faults()).toMatchObject({
    flock: expect.stringContaining('util-linux'),
    ssh: expect.stringContaining('openssh-client'),
    openshell: expect.stringContaining('Install OpenShell'),
  })
  expect([(await p.run('doctor')).exitCode, checkNode('20.18.3').status]).toEqual([1, 'error'])
})

test('bash completes verbs, flags, their values and the names of sandboxes', async () => {
  const p = testProject()
  p.write('state/sandboxes/research/server-key', '')
  const script = (await p.run('completion', 'bash')).stdout
  const complete = async (line) => {
    const words = line.split(' ').map((word) => `'${word}'`)
    const program = `sandkeeper() { '${process.execPath}' '${CLI}' "$@"; }\n${script}
      COMP_WORDS=(sandkeeper ${words.join(' ')}); COMP_CWORD=${words.length}; _sandkeeper; echo "\${COMPREPLY[*]}"`
    return (await execa('bash', ['-c', program], { env: p.env })).stdout
  }
  const lines = [
    're',
    'comp',
    'snapshot re',
    'reconcile --dr',
    '-o j',
    'reconcile --allow im',
    'logs -n 5 r',
    'chat research ',
    'validate ',
  ]
  expect(await Promise.all(lines.map(complete))).toEqual([
    ...[
      'reconcile restart resume',
      'completion',
      'restore',
      '--dry-run',
      'json',
      'image.build imageRegistry',
      'research',
      '',
      '',
    ],
  ])
})
