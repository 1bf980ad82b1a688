import { expect, test } from 'vitest'
import { problemsOf } from '../../controller/operations/status.ts'

test.each([
  ['AgentReady', 'agent.not-ready'],
  ['MemorySufficient', 'agent.memory'],
  ['SnapshotsCurrent', 'snapshot.not-current'],
  ['PolicyApplied', 'policy.global'],
])('a Ready sandbox gets a warning while %s is False, and only then', (type, code) => {
  const said = (status) =>
    problemsOf({ name: 'a', running: true, ready: true, conditions: [{ type, status, message: 'the cause' }] })
  expect(said('False')).toMatchObject([{ sandbox: 'a', severity: 'warning', code, message: 'the cause' }])
  expect([said('True'), said('Unknown')]).toEqual([[], []])
})
