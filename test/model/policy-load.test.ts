// The gateway holds a policy that the sandbox has not loaded.
import { expect, test } from 'vitest'
import { codes, kinds } from '../support/project.ts'
import { settledHost } from './host.ts'

const network = { allow: ['a.test'] }

test('a working spec whose policy is not loaded is an error, and its agent is still healed', async () => {
  const host = await settledHost({ a: { network } })
  host.model.getPolicyLoadError = () => 'the rule is invalid'
  host.model.sandboxes.get('a').inside.processes = {}
  const result = await host.reconcile()
  expect([codes(result), kinds(result)]).toEqual([['policy.not-loaded'], ['agent.start']])

  host.model.getPolicyLoadError = undefined
  expect(await host.reconcile()).toMatchObject({ steps: [], problems: [] })
})

test('a new spec whose policy was sent and did not load is not recorded as working', async () => {
  const { policy } = (await settledHost({ a: { network } })).model.sandboxes.get('a')
  const host = await settledHost({ a: {} })
  const sandbox = host.model.sandboxes.get('a')
  const [{ applied }, workingRules] = [host.model.registry().a, sandbox.policy.network_policies]
  sandbox.policy = policy
  host.model.getPolicyLoadError = (live) =>
    JSON.stringify(live).includes('a.test') ? 'the rule is invalid' : undefined
  host.specs.a = { network }

  const result = await host.reconcile()
  expect(codes(result)).toContain('spec.stalled')
  expect(kinds(result)).not.toContain('spec.commit')
  expect([host.model.registry().a.applied, sandbox.policy.network_policies]).toEqual([applied, workingRules])
})
