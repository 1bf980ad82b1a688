// A fleet under a Host's rollout, on the model, with a witness of the order in which changes reach it.
import { resumeRollout } from '../../controller/engine/rollout.ts'
import { milliseconds } from '../../reconcilers/model/values.ts'
import { ModelHost } from './host.ts'

/** Each commit gives every sandbox a new `EDITION`, which needs a restart. */
export class RolloutHost extends ModelHost {
  edition = 0
  /** For each edition and sandbox, when the registry first had it as the target, and as the spec that works. */
  began = []
  worked = []

  constructor(names, first, rollout) {
    super(Object.fromEntries(names.map((name) => [name, { env: { EDITION: '0' } }])))
    this.first = first
    this.settings = { rollout: { first: { stage: 'canary' }, ...rollout } }
    this.adjust = (loaded) => ({
      ...loaded,
      labels: first.includes(loaded.name) ? { stage: 'canary' } : {},
      commit: `c0ffee${this.edition}`,
    })
    this.model.afterEffect = () => this.#witness()
  }

  async settle() {
    await this.reconcile()
    this.model.now += 3_600_000
    return this
  }

  /** The agents of the sandboxes in `fatal` cannot start with it. */
  commit({ fatal = [], ...fields } = {}) {
    const env = { EDITION: `${++this.edition}` }
    for (const name of Object.keys(this.specs))
      this.specs[name] = { ...fields, env: { ...env, ...(fatal.includes(name) && { FATAL: '1' }) } }
  }

  /** By sandbox, the edition that its agent runs. */
  running() {
    const editionOf = (name) => Number(this.agent(name)?.environment.literal.EDITION ?? NaN)
    return Object.fromEntries(Object.keys(this.specs).map((name) => [name, editionOf(name)]))
  }

  stored() {
    return JSON.parse(this.model.disk.get('rollout.json') ?? 'null')
  }

  async resume(name) {
    await super.resume(name)
    await this.model.process(async (deps) => resumeRollout(deps, name))
  }

  #editions = new Map()

  #editionOf(revision) {
    if (!this.#editions.has(revision)) {
      const [, text] = [...this.model.disk].find(([path]) => path.includes(revision))
      this.#editions.set(revision, Number(JSON.parse(text).desired.env.EDITION))
    }
    return this.#editions.get(revision)
  }

  /** It reads only the registry, and shares no code with the rollout. */
  #witness() {
    const { model, first } = this
    for (const [name, record] of Object.entries(model.registry())) {
      if (record.applied) (this.worked[this.#editionOf(record.applied.revision)] ??= {})[name] ??= model.now
      const edition = this.#editionOf(record.target)
      const [began, worked] = [(this.began[edition] ??= {}), this.worked[edition] ?? {}]
      if (name in began) continue
      const isDown = record.stalled !== undefined || this.wasStalled?.has(name)
      const earlier = Object.keys(began).filter((other) => !this.exempt?.has(`${edition} ${other}`))
      began[name] = model.now
      if (isDown) (this.exempt ??= new Set()).add(`${edition} ${name}`)
      if (edition === 0 || isDown || first.includes(name) || !this.settings.rollout) continue

      const { batch = 1, soak = '0s' } = this.settings.rollout
      const hasSoaked = (other) => model.now >= worked[other] + milliseconds(soak)
      const say = (text) => `${name} began edition ${edition} ${text}`
      const isSound = (other) => (this.exempt?.has(`${edition} ${other}`) ? other in worked : hasSoaked(other))
      model.check(first.every(isSound), say('before those that go first had soaked'))
      const open = earlier.filter((other) => !first.includes(other) && !hasSoaked(other))
      model.check(open.length < batch, say(`beside ${open}`))
    }
    this.wasStalled = new Set(Object.entries(model.registry()).flatMap(([name, { stalled }]) => (stalled ? name : [])))
  }
}
