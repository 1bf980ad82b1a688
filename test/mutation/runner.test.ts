import { execa } from 'execa'
import { expect, test } from 'vitest'

// In a process of its own, since the harness and vitest both extend chai.
const DRY_RUN = `
  const { strykerPlugins } = await import('./test/mutation/runner.js')
  const runner = strykerPlugins[0].factory()
  await runner.init()
  console.log(JSON.stringify((await runner.dryRun()).tests))`

test('the tests that judge the mutants all pass under their harness, each under a name of its own', async () => {
  const { stdout } = await execa(process.execPath, ['--input-type=module', '--eval', DRY_RUN])
  const tests = JSON.parse(stdout)
  expect(tests).not.toEqual([])
  expect(tests.filter(({ failureMessage }) => failureMessage)).toEqual([])
  expect(tests.filter(({ id }, index) => tests.findIndex((each) => each.id === id) < index)).toEqual([])
})
