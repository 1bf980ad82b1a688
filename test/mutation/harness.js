// The part of vitest that the in-process tests use. They are bundled against this, so that a mutant costs no start-up.
import { readFileSync } from 'node:fs'
import { chai, JestAsymmetricMatchers, JestChaiExpect } from '@vitest/expect'

chai.use(JestChaiExpect)
chai.use(JestAsymmetricMatchers)
chai.Assertion.addMethod('toMatchFileSnapshot', function (file) {
  if (this._obj !== readFileSync(file, 'utf8')) throw new Error(`it differs from ${file}`)
})

export const { expect } = chai
export const tests = []
export const cleanUps = []
export const onTestFinished = (cleanUp) => void cleanUps.push(cleanUp)
const each = (declare) => (rows) => (name, run) =>
  rows.forEach((row, index) =>
    declare(`${name} ${index} ${typeof row?.[0] === 'string' ? row[0] : ''}`, () =>
      Array.isArray(row) ? run(...row) : run(row),
    ),
  )
const suites = []
export function describe(name, declare) {
  suites.push(name)
  declare()
  suites.pop()
}
export const test = (name, ...rest) => void tests.push({ id: [...suites, name].join(' > '), run: rest.at(-1) })
describe.each = each(describe)
test.each = each(test)
