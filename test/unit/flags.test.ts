import { expect, test } from 'vitest'
import { repeatable } from '../../controller/cli/grammar/parts.ts'
import { createProgram } from '../../controller/cli/program.ts'
import { codes, testProject } from '../support/project.ts'

/** Settings, which a wrapper or an alias may give first and its user again. */
const LAST_WINS = [
  '--state-dir',
  '--output',
  '--log-format',
  '--lines',
  '--timeout',
  '--poll',
  '--resync',
  '--runtime',
  '--context-length',
]
const optionsOf = (command) => [...command.options, ...command.commands.flatMap(optionsOf)]

test('every flag with a value is a list, a setting, or refuses a second value', () => {
  const single = optionsOf(createProgram()).filter(
    ({ required, optional, parseArg, long }) =>
      (required || optional) && parseArg !== repeatable && !LAST_WINS.includes(long),
  )
  expect(single.map(({ long }) => long)).toEqual(expect.arrayContaining(['--path', '--git', '--host', '--from']))
  for (const { long, parseArg } of single) {
    expect([parseArg?.('a'), parseArg?.('a')], long).toEqual(['a', 'a'])
    expect(() => parseArg('b'), long).toThrow('takes one value')
  }
})

test('a repeated --path is refused, and a flag still overrides its variable', async () => {
  const p = testProject({ env: { SANDKEEPER_HOST: 'other' } })
  const refused = await p.json('reconcile', '--prune', '--git', 'fleet.git', '--path', 'base', '--path', 'prod')
  expect([refused.exitCode, codes(refused)]).toEqual([1, ['usage']])
  expect(refused.problems[0].message).toMatch(/--path.*a folder that holds all the specs/)
  expect(codes(await p.json('doctor', '-o', 'text', '--host', 'test', '--host', 'test'))).not.toContain('doctor.specs')
})
