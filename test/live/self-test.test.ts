import { expect, test } from 'vitest'
import { useLiveStage } from './stage.ts'

const stage = useLiveStage()

test('the self-test passes, and leaves no sandbox, container, provider, profile or forward', async () => {
  const p = stage.testProject()
  const { selfTest, exitCode } = await p.json('doctor', '--self-test')
  expect(selfTest.filter(({ status }) => status !== 'ok')).toEqual([])
  expect([exitCode, selfTest.length]).toEqual([0, 10])
  expect(selfTest[5].message).toBe('swapped in: bearer, basic, header, query, path, body')

  for (const list of ['sandbox list', 'provider list', 'provider list-profiles', 'forward list'])
    expect((await stage.openshell(...list.split(' '))).stdout, list).not.toContain('selftest-')
  expect((await stage.engine(['ps', '-aq'])).stdout).toBe('')
})
