import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { allocateFleet } from '../../reconcilers/fleet/fleet.ts'
import { planSandbox } from '../../reconcilers/planner/plan.ts'
import { problem } from '../../reconcilers/model/problem.ts'
import { present, unknown } from '../../reconcilers/model/observation.ts'
import { SandboxSpec } from '../../reconcilers/spec/schema.ts'
import { fieldsOf, fleet, history, TROUBLES } from './histories.ts'
import { newHost, play, REPLACING } from './play.ts'
import { survival } from './settle.ts'

const runs = (share = 1) => ({ numRuns: Number(process.env.SANDKEEPER_TEST_HISTORIES ?? 400) * share, seed: 1 })
/** After these, the inside can be seen for the first time, and may call for a new plan. */
const UNCOVERING = ['snapshot.restore', 'sandbox.start', 'sandbox.create']
const outline = ({ steps }) => steps.map(({ sandbox, kind, port, ports }) => [sandbox, kind, port, ports])

test('whatever happens, the rules hold; once it stops, the host ends like a fresh one and writes nothing', () =>
  fc.assert(survival, runs()))

test('histories edit every field of the schema', () => {
  const edited = [fieldsOf('a'), ...Object.values(TROUBLES)].flatMap(Object.keys)
  expect(new Set(edited)).toEqual(new Set(Object.keys(SandboxSpec.properties)))
})

test('a dry run writes nothing, and lists the steps that an undisturbed apply begins with', () =>
  fc.assert(
    fc.property(history, (each) =>
      play(each, async (host) => {
        host.model.effects.length = 0
        const plan = await host.plan(REPLACING)
        expect(host.model.effects).toEqual([])

        const applied = await host.reconcile(REPLACING)
        for (const {
          plan: { name },
        } of plan.planned) {
          // Another sandbox's failed replacement is a disturbance too.
          if (applied.problems.some(({ sandbox, code }) => sandbox === name && code === 'replace.halted')) continue
          const of = ({ steps }) => steps.filter(({ sandbox, kind }) => sandbox === name && kind !== 'agent.pace')
          const disturbed = of(applied).findIndex(({ failed, kind }) => failed || UNCOVERING.includes(kind))
          const length = disturbed < 0 ? of(plan).length : Math.min(disturbed + 1, of(plan).length)
          expect(outline({ steps: of(applied).slice(0, length) })).toEqual(
            outline({ steps: of(plan).slice(0, length) }),
          )
        }
      }),
    ),
    runs(0.2),
  ))

test('the order of the specs does not matter', () =>
  fc.assert(
    fc.property(fleet, async (specs) => {
      const [forwards, backwards] = await Promise.all(
        [specs, Object.fromEntries(Object.entries(specs).reverse())].map((each) => newHost(each).plan()),
      )
      expect(outline(backwards).sort()).toEqual(outline(forwards).sort())
      expect(forwards.steps.length).toBeGreaterThan(0)
    }),
    runs(0.2),
  ))

const DEPENDS_ON = {
  sandbox: /^(?!heal\.)/,
  container: /^sandbox\.(create|delete|stop|start)/,
  inside: /^(agent|marker|config|files|env)\./,
  forwards: /^forward\./,
  policy: /^policy\./,
  providers: /^credential\./,
  attached: /^provider\./,
}

test('what is unknown never causes a create, a delete or a kill', () =>
  fc.assert(
    fc.property(history, (each) =>
      play(each, async (host) => {
        const { planned } = await host.plan(REPLACING)
        const records = new Map(Object.entries(host.model.registry()))
        const allocation = allocateFleet(
          { selected: planned.map(({ resolvedSpec }) => resolvedSpec), others: [] },
          records,
          present([]),
        )
        for (const { resolvedSpec, view } of planned) {
          for (const [field, forbidden] of Object.entries(DEPENDS_ON)) {
            // A sandbox that is not Ready has no inside to be unknown.
            if (!['sandbox', 'container'].includes(field) && view.sandbox.value?.phase !== 'Ready') continue
            const blind = { ...view, [field]: unknown(problem('blind', 'blind')) }
            const { steps, purpose } = planSandbox(
              resolvedSpec,
              allocation(resolvedSpec.desired.name),
              blind,
              REPLACING,
            )
            // An interrupted destroy has the user's word for its delete, and a sandbox that is created again is known to be empty.
            if (
              !['sandbox', 'container'].includes(field) &&
              (purpose === 'destroy' || steps.some(({ kind }) => kind === 'sandbox.create'))
            )
              continue
            // A pause is recorded without a look at the sandbox.
            const notesPause = (kind) => kind === 'spec.accept' && resolvedSpec.paused
            expect(steps.filter(({ kind }) => forbidden.test(kind) && !notesPause(kind))).toEqual([])
          }
        }
      }),
    ),
    runs(0.2),
  ))
