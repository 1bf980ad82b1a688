// The commands that a user runs, on a model.
import { createHash } from 'node:crypto'
import { ok, okAsync, safeTry } from 'neverthrow'
import { builtInAgents } from '../../agents/catalog/index.ts'
import { reconcileSandbox } from '../../controller/engine/apply/reconcile.ts'
import { destroyRequest } from '../../controller/engine/destroy.ts'
import { planFleet } from '../../controller/engine/fleet-run.ts'
import { openContext } from '../../controller/engine/context.ts'
import { resolveSpecs } from '../../controller/engine/resolve.ts'
import { rolloutScope } from '../../controller/engine/rollout.ts'
import { applyInStages, planStages } from '../../controller/engine/staged-run.ts'
import { EMPTY_SPECS } from '../../controller/sources/specs/load.ts'
import { planEvacuation } from '../../reconcilers/planner/evacuate.ts'
import { planWithoutSpec } from '../../reconcilers/planner/plan-stored.ts'
import { withFreshBudget } from '../../reconcilers/model/record.ts'
import { titleOf } from '../../reconcilers/steps/rules.ts'
import { newInside } from './guest.ts'
import { Model } from './model.ts'

const fileOf = (text) => ({
  base64: Buffer.from(text).toString('base64'),
  sha256: createHash('sha256').update(text).digest('hex'),
  executable: false,
})

/** In a model spec, `files` maps a path straight to its content. */
export const load = (name, { files = {}, host, ...spec }) => ({
  name,
  labels: {},
  spec: { agent: 'hermes', ...spec },
  agent: builtInAgents.get(spec.agent ?? 'hermes'),
  host: {},
  policy: spec.policy ?? {},
  files: Object.fromEntries(Object.entries(files).map(([path, text]) => [path, fileOf(text)])),
  mounts: spec.mounts,
  buildContext: { path: '/context', digest: 'dockerfile-1' },
  source: { id: 'repo', root: '/specs', file: `${name}.yaml`, uses: [] },
  inputs: [`/specs/${name}.yaml`],
  folder: '/specs',
})

const subjectOf = (name) => ({ name, locations: [], secrets: new Map() })

export class ModelHost {
  model = new Model()
  specs = {}
  /** Its Host's name and spec. */
  name = 'lab'
  settings = {}
  imageRegistry = undefined
  isOneOfSeveral = false
  env = { KEY_A: 'secret-a-0', KEY_B: 'secret-b-0', SERVER_KEY: 'secret-server-key-0' }
  /** Sandboxes whose record was lost, and the snapshots of earlier sandboxes, which must stay. */
  forgotten = new Set()
  kept = []
  /** Lets a test change what a load gives. */
  adjust = (loaded) => loaded

  constructor(specs = {}) {
    this.specs = specs
  }

  useBackups() {
    const password = { fromEnv: 'BACKUP_PASSWORD' }
    this.settings = { backup: { repository: '/backups', password, every: '1h', keep: { last: 2 } } }
    this.env.BACKUP_PASSWORD = 'secret-backup'
  }

  /** A spec with another `host` belongs to that. */
  loaded() {
    const all = Object.entries(this.specs).map(([name, spec]) => {
      const loaded = load(name, spec)
      loaded.host = { imageRegistry: this.imageRegistry }
      if (this.isOneOfSeveral) loaded.source.host = this.name
      return { ...this.adjust(loaded), to: spec.host === this.name ? undefined : spec.host }
    })
    const elsewhere = all.flatMap(({ name, source, to }) => (to ? { name, source, host: to } : []))
    return { sandboxes: all.filter(({ to }) => !to), elsewhere, host: this.settings, hostName: this.name }
  }

  /** Notes any step that was in no plan which the user was shown. */
  #reporter(shown) {
    return {
      replanned: (plan) => shown.set(plan.name, plan),
      stepStarted: (name, step) => {
        if (step.kind === 'rename.switch') shown.set(step.to, shown.get(name))
        const { steps = [], deferred = [] } = shown.get(name) ?? {}
        const planned = [...steps, ...deferred].some((each) => titleOf(each) === titleOf(step))
        this.model.check(planned || step.kind === 'agent.pace', `${step.kind} of ${name} ran unannounced`)
      },
    }
  }

  /** A run on the sandboxes in `only`, or on all. Gives { planned, steps, problems, rollout }, or 'crashed'. */
  reconcile({ vet, only, signal, ...mode } = {}) {
    const { env } = this
    const loaded = { ...EMPTY_SPECS, ...this.loaded(), sources: ['repo'], complete: [{ id: 'repo' }] }
    const isChosen = ({ desired }) => only?.includes(desired.name) ?? true
    const shown = new Map()
    const reporter = this.#reporter(shown)
    return this.model.process((deps) =>
      safeTry(async function* () {
        const context = yield* openContext(deps, { writes: !mode.dryRun, reporter, signal })
        const { resolvedSpecs, secrets, problems } = yield* resolveSpecs(context, loaded, env)
        const [selected, others] = [resolvedSpecs.filter(isChosen), resolvedSpecs.filter((each) => !isChosen(each))]
        const pass = { selected, others, secrets, mode, rollout: rolloutScope(loaded, {}) }
        const planned = yield* planFleet(context, pass)
        for (const { plan } of planned) shown.set(plan.name, plan)
        const run = await (mode.dryRun ? planStages : applyInStages)(context, pass, planned, { vet })
        const { outcomes = planned.map(({ plan }) => ({ ...plan, ran: plan.steps.map((step) => ({ step })) })) } = run
        const steps = outcomes.flatMap(({ name, ran }) =>
          ran.map(({ step, ...rest }) => ({ sandbox: name, ...step, ...rest })),
        )
        const said = [...problems, ...outcomes.flatMap((each) => each.problems), ...run.problems]
        return ok({ planned, steps, problems: said, rollout: run.rollout })
      }).match(
        (result) => result,
        (why) => ({ planned: [], steps: [], problems: [why] }),
      ),
    )
  }

  plan(mode = {}) {
    return this.reconcile({ ...mode, dryRun: true })
  }

  #withContext(work) {
    return this.model.process(async (deps) => (await openContext(deps, { writes: true }).map(work)).unwrapOr(undefined))
  }

  destroy(name, snapshot = false) {
    return this.#withContext((context) =>
      reconcileSandbox(context, destroyRequest(subjectOf(name), { reason: 'asked', snapshot })),
    )
  }

  evacuate(name) {
    const plan = (view) => okAsync(planEvacuation(name, view))
    return this.#withContext((context) => reconcileSandbox(context, { subject: subjectOf(name), mode: {}, plan }))
  }

  restore(name, file) {
    const plan = (view, mode) => okAsync(planWithoutSpec(name, view, mode))
    return this.#withContext((context) =>
      reconcileSandbox(context, { subject: subjectOf(name), mode: { restore: file }, plan }),
    )
  }

  /** Adds a sandbox that something else created, and whose agent serves on `port`. */
  addForeign(name, port = 8652) {
    const sandbox = { name, id: `foreign-${this.model.nextId()}`, phase: 'Ready', container: 'running', labels: {} }
    this.model.sandboxes.set(name, { ...sandbox, attached: [], foreign: true, supervised: port, inside: newInside() })
    return this.model.sandboxes.get(name)
  }

  /** The files of a sandbox's home. */
  files(name) {
    return this.model.sandboxes.get(name).inside.files
  }

  resume(name) {
    return this.#withContext(({ deps }) =>
      deps.store.registry.update(name, (record) => record && withFreshBudget(record)),
    )
  }

  /** Fails, or otherwise dooms, the next `times` calls whose names start with `call`. */
  doom(call, fate = 'fail', times = 1) {
    this.model.fate = (name) => (name.startsWith(call) && times-- > 0 ? fate : undefined)
  }

  agent(name, process = 'api') {
    return this.model.sandboxes.get(name)?.inside.processes[process]
  }
}

/** A host on which the given specs have been applied. */
export async function settledHost(specs) {
  const host = new ModelHost(specs)
  const { problems } = await host.reconcile()
  if (problems.length > 0) throw new Error(JSON.stringify(problems))
  host.model.now += 3_600_000
  return host
}
