import { readFileSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { stringify } from 'yaml'
import { createDependencies } from '../../controller/wiring.ts'
import { openContext } from '../../controller/engine/context.ts'
import { loadSpecs } from '../../controller/sources/specs/load.ts'
import { desiredSetOf } from '../../controller/operations/desired-set.ts'
import { agent, BASE, codes, echo, kinds, sandbox, testProject } from '../support/project.ts'
import { noPyYaml, python } from '../support/python.ts'
import { until } from '../support/until.ts'
import { startWatcher } from '../support/watcher.ts'
import { health } from '../support/net.ts'

/** An agent with a configuration file, whose `agentConfig` is given as text. */
function configurable(format) {
  const p = testProject()
  const command = [process.execPath, resolve('dist/agents/echo/sandkeeper-echo.cjs')]
  const api = {
    command,
    range: `${BASE + 80}-${BASE + 85}`,
    health: '/health',
    env: { ECHO_PORT: '{{port}}', ECHO_KEY: '{{serverKey}}', ECHO_HOME: '{{home}}' },
  }
  p.write(
    'specs/mine.yaml',
    stringify(agent('mine', { home: '/sandbox/.mine', processes: { api }, config: { file: 'config', format } })),
  )
  const declare = (config) =>
    p.write('specs/a.yaml', `${stringify(sandbox('a', { agent: 'mine' }))}  agentConfig: ${config}\n`)
  return { p, declare, file: async () => join((await p.status('a')).home, 'config') }
}
const doubted = ({ problems }) =>
  problems.filter(({ code }) => code === 'spec.ambiguous').map(({ message }) => /agentConfig\.(\S+)/.exec(message)[1])

const OURS =
  '{ id: 1234567890123456789, v: 1.10, mode: 0644, rate: 1.0e-07, e: 1e-7, flag: no, ids: [1234567890123456789], 1234567890123456788: x }'

test("a spec's values reach a YAML configuration as written, beside theirs, and stay settled", async () => {
  const { p, declare, file } = configurable('yaml')
  declare('{}')
  await p.apply()
  const theirs = '# theirs\ncwd: .\nchat: 1234567890123456789\nsmall: [1e-07, 1.0e-07]\n'
  writeFileSync(await file(), theirs)
  declare(OURS)
  expect(doubted(await p.apply())).toEqual(['v', 'mode', 'e', 'flag'])
  const text = readFileSync(await file(), 'utf8')
  expect(text).toBe(
    `${theirs}"1234567890123456788": x\ne: 1.0e-7\nflag: "no"\nid: 1234567890123456789\nids:\n  - 1234567890123456789\nmode: 0644\nrate: 1.0e-07\nv: 1.10\n`,
  )
  expect(kinds(await p.plan())).toEqual([])

  // As when Hermes saves its configuration.
  if (!noPyYaml) writeFileSync(await file(), python('result = yaml.dump(yaml.safe_load(given))', text))
  declare(OURS.replace('1.10', '1.100'))
  expect(kinds(await p.plan())).toEqual([])
  declare(OURS.replace('id: 1234567890123456789', 'id: 1234567890123456790'))
  expect(kinds(await p.plan())).toContain('config.write')
})

test("a spec's values reach a JSON configuration as written", async () => {
  const { p, declare, file } = configurable('json')
  declare('{ id: 1234567890123456789, v: 1.10, mode: 0644, rate: 1.0e-07, flag: no }')
  expect(doubted(await p.apply())).toEqual(['id', 'v', 'mode'])
  expect(readFileSync(await file(), 'utf8')).toBe(
    '{\n  "flag": "no",\n  "id": 1234567890123456789,\n  "mode": 644,\n  "rate": 1.0e-07,\n  "v": 1.10\n}\n',
  )
  expect(kinds(await p.plan())).toEqual([])
})

test('a secret file with more than the value is used whole, with a warning that names it', async () => {
  const p = testProject()
  p.write('token', 'TOKEN=hunter2\n')
  p.declare(echo('a', { env: { TOKEN: { fromFile: '~/token' } } }))
  const result = await p.apply()
  expect(codes(result)).toEqual(['secret.doubtful'])
  expect(result.problems[0].message).toContain('~/token')
  expect(p.transcript.join()).not.toContain('hunter2')
})

test.each([
  ['is cut off', 'apiVersion: sandkeeper/v1\nkind: Sand'],
  ['has a mapping for a name', 'apiVersion: sandkeeper/v1\nkind: Sandbox\nmetadata: { name: { toString: x } }'],
])('under a watcher, a file that %s holds up no other', async (_, text) => {
  const p = testProject()
  p.declare(echo('a'))
  await p.apply()
  const watcher = await startWatcher(p, '--listen', '0')
  onTestFinished(watcher.stop)
  p.write('specs/fleet.yaml', text)
  await until(() => watcher.log().some(({ code }) => code === 'spec.invalid'))
  p.write('specs/b.yaml', stringify(echo('b')))
  await until(() => health(BASE + 1))
  expect(await health(BASE)).toBeDefined()
})

test('wherever a file is cut off, a watcher goes on with the others, and prunes nothing', async () => {
  const p = testProject()
  const whole = `# Ours.\n---\n${stringify(echo('cut', { env: { A: 'b c' }, running: false }, { team: 'x' }))}`
  p.write('specs/cut.yaml', whole)
  p.declare(echo('other', { running: false }))
  await p.apply()
  const context = (await openContext(createDependencies(p.state, p.env), { writes: false }))._unsafeUnwrap()
  for (let length = 0; length < whole.length; length++) {
    const text = whole.slice(0, length)
    p.write('specs/cut.yaml', text)
    const specs = await loadSpecs([join(p.dir, 'specs')], { sourceId: p.registry().cut.source.id })
    const { resolvedSpecs, kept, removed } = (await desiredSetOf(context, specs, p.env))._unsafeUnwrap()
    const lookedAfter = [resolvedSpecs.has('other'), resolvedSpecs.has('cut') || kept.includes('cut')]
    expect({ text, lookedAfter, removed }).toEqual({ text, lookedAfter: [true, true], removed: [] })
  }
})
