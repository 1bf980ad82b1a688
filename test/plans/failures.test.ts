// What each kind of failure calls for.
import { describe, expect, test } from 'vitest'
import { absent, present } from '../../reconcilers/model/observation.ts'
import { problem, warning } from '../../reconcilers/model/problem.ts'
import { GAVE_WAY } from '../../reconcilers/model/step.ts'
import { classifyFailure, classifyPass } from '../../reconcilers/planner/failures.ts'
import { lastAppliedTarget } from '../../reconcilers/planner/fallback.ts'
import { chooseRollback, chooseUndo } from '../../reconcilers/planner/rollback.ts'
import { settledHost } from '../model/host.ts'

async function viewWith({ record, ...rest } = {}) {
  const [{ view }] = (await (await settledHost({ a: {} })).plan({})).planned
  return { ...view, ...rest, record: { ...view.record, ...record } }
}
const stepOf = (step) => (typeof step === 'string' ? { kind: step } : step)
const failureOf = (step, code, at = 0) => ({ at, step: stepOf(step), problem: problem(code, 'why') })

describe('classifyFailure', () => {
  const forward = { kind: 'forward.start', process: 'api', port: 9000 }
  const ours = { forwards: present({ ours: [{ port: 9000 }], foreignPorts: [] }) }
  const foreign = { forwards: present({ ours: [], foreignPorts: [9000] }) }
  const pinned = { revisions: { target: { ports: { api: { pinned: 9000 } } } } }

  test.each([
    ['an awaited agent exited', 'replan', 'agent.await', 'agent.exited'],
    ['an awaited agent could not be reached', 'rollback', 'agent.await', 'exec.failed'],
    ['a started agent exited', 'rollback', 'agent.start', 'agent.exited'],
    ['a recovery from Error failed', 'replan', { kind: 'sandbox.start', recover: true }, 'x'],
    ['an ordinary start failed', 'rollback', 'sandbox.start', 'x'],
    ['a snapshot was cancelled for a heal', 'replan', 'snapshot.create', GAVE_WAY],
    ['a snapshot failed', 'rollback', 'snapshot.create', 'snapshot.failed'],
    ['the sandbox exists already', 'replan', 'sandbox.create', 'openshell.exists'],
    ['a create was rejected', 'rollback', 'sandbox.create', 'openshell.rejected'],
    ['a port cannot be reserved', 'replan', 'ports.reserve', 'ports.collision'],
    ['our own tunnel has the port', 'replan', forward, 'x', ours],
    ['our own tunnel is unconfirmed', 'rollback', forward, 'step.unconfirmed', ours],
    ['another process has a new automatic port', 'replan', forward, 'x', foreign],
    ['another process has a pinned port', 'rollback', forward, 'x', { ...foreign, ...pinned }],
    [
      'another process has a port that has served',
      'rollback',
      forward,
      'x',
      { ...foreign, record: { served: [9000] } },
    ],
    [
      "another process has an adopted sandbox's port",
      'rollback',
      forward,
      'x',
      { ...foreign, record: { adopted: {} } },
    ],
    ['a forward failed on a free port', 'rollback', forward, 'x'],
    ['a port collided, and no forward was observed', 'replan', forward, 'ports.collision', { forwards: absent }],
  ])('%s: %s', async (_, expected, step, code, view?) => {
    expect(classifyFailure(failureOf(step, code), await viewWith(view), [stepOf(step)])).toBe(expected)
  })

  test('late credentials get one more plan, whatever else has failed', async () => {
    const settled = await viewWith()
    const late = failureOf('credentials.await', 'credentials.late')
    expect(classifyFailure(late, settled, [forward, late.step])).toBe('replan')
    expect(classifyFailure(late, settled, [late.step, late.step])).toBe('rollback')
  })
})

describe('chooseUndo', () => {
  const applied = { revision: 'applied' }
  const undo = (journal) => ({ kind: 'undo', journal, target: applied })
  const destroy = ['snapshot.create', 'sandbox.delete']

  test.each([
    ['an interrupted run', 'converge', ['sandbox.create'], 0, 'run.interrupted', { kind: 'interrupted' }],
    ['a failed undo', 'undo', ['sandbox.stop'], 0, 'x', { kind: 'incomplete' }],
    ['a step that has an undo', 'converge', ['sandbox.create'], 0, 'x', undo('undo')],
    ['a step that has no undo', 'converge', ['policy.set'], 0, 'x', undo('keep')],
    ['a destroy before its final snapshot', 'destroy', ['agent.stop', ...destroy], 0, 'x', undo('close')],
    ['a destroy at its final snapshot', 'destroy', destroy, 0, 'x', undo('undo')],
    ['a destroy after its final snapshot', 'destroy', destroy, 1, 'x', { kind: 'none' }],
  ])('%s', (_, purpose, kinds, at, code, expected) => {
    const plan = { purpose, target: applied, steps: kinds.map(stepOf) }
    expect(chooseUndo(plan, failureOf(kinds[at], code, at))).toEqual(expected)
  })
})

describe('chooseRollback', () => {
  const target = { revision: 'new' }
  const revert = { kind: 'revert', reapply: true }
  const stall = (replace) => ({ ...revert, failed: { message: 'why', replace } })
  const inError = (recoversFromError, state) => ({
    sandbox: present({ id: 'id', owner: 'us', phase: 'Error' }),
    container: present({ state }),
    capabilities: { recoversFromError },
  })
  const failedStart = (...how) => ({ step: 'sandbox.start', view: inError(...how) })
  const safetySnapshot = { kind: 'snapshot.create', occasion: 'before-restore' }

  test.each([
    ['a new spec makes the agent exit', { target, code: 'agent.exited' }, stall(false)],
    ['a new spec leaves the agent silent', { target, code: 'agent.silent' }, stall(false)],
    ['a new spec is rejected', { target, code: 'openshell.rejected' }, stall(false)],
    ['a new spec meets a passing fault', { target }, revert],
    ['a replacement fails', { target, before: ['workspace.save'] }, stall(true)],
    ['a resumed replacement fails', { target, view: { record: { carry: {} } } }, stall(true)],
    ['only a port was moving', { target: { ports: { api: 1 } }, code: 'agent.exited' }, revert],
    ['a start for a new spec fails', { target, step: 'sandbox.start' }, { ...revert, reapply: false }],
    ['no spec was ever applied', { target, view: { record: { applied: undefined } } }, { kind: 'forwards' }],
    ['the target is the fallback already', { target: { ...target, fallback: true } }, { kind: 'forwards' }],
    ['a container runs on in Error', failedStart(false, 'running'), { kind: 'unstoppable' }],
    ['the runtime can stop a sandbox in Error', failedStart(true, 'running'), { kind: 'forwards' }],
    ['the container in Error has exited', failedStart(false, 'exited'), { kind: 'forwards' }],
    ['a restore changed nothing', { step: 'snapshot.restore' }, { kind: 'cancel-restore' }],
    ['the snapshot before a restore fails', { step: safetySnapshot }, { kind: 'cancel-restore' }],
    ['that snapshot is of the workspace copy', { step: { ...safetySnapshot, ofCopy: true } }, { kind: 'forwards' }],
    ['a restore is half done', { step: 'snapshot.restore', view: { record: { restoring: {} } } }, { kind: 'forwards' }],
    ['a forward fails', { step: 'forward.start' }, { kind: 'none' }],
    ['a destroy is cancelled', { purpose: 'destroy', step: 'snapshot.create' }, { kind: 'none' }],
  ])('%s', async (_, { purpose = 'converge', step = 'agent.start', code = 'x', before = [], ...row }, expected) => {
    const plan = { purpose, target: { ...lastAppliedTarget(await viewWith()), fallback: false, ...row.target } }
    const attempted = [...before, step].map(stepOf)
    expect(chooseRollback(plan, failureOf(step, code), attempted, await viewWith(row.view))).toEqual(expected)
  })
})

describe('classifyPass', () => {
  test.each([
    [[], undefined, 'well'],
    [['spec.stalled'], undefined, 'stalled'],
    [['spec.stalled', 'heal.budget'], 'heal.budget', 'stalled'],
    [['heal.budget'], undefined, 'failed'],
    [['spec.stalled', 'exec.failed'], 'heal.budget', 'failed'],
  ])('errors %j, with the record stalled by %s: %s', (codes, code, expected) => {
    const problems = [warning('w', ''), ...codes.map((each) => problem(each, ''))]
    expect(classifyPass(problems, { stalled: code && { code } })).toBe(expected)
  })
})
