// A whole host as a model, on a virtual clock. The real observer, planner, executor and store run against it.
import { err, ok, okAsync, ResultAsync } from 'neverthrow'
import { Store } from '../../controller/state/store.ts'
import { memoize } from '../../controller/util/result.ts'
import { problem } from '../../reconcilers/model/problem.ts'
import { describeLocation } from '../../reconcilers/model/record.ts'
import { modelArchives } from './archives.ts'
import { modelBackups, ModelRepository } from './backups.ts'
import { Refused } from './guest.ts'
import { modelRuntime } from './runtime.ts'
import { Witness } from './witness.ts'

export const FATES = {
  fail: 'nothing happens, and it says so',
  lose: 'it works, but reports failure',
  hang: 'nothing happens until its deadline, and everybody else goes first',
  slow: 'a create, start, stop or delete passes through its phase, and the rest works and then times out',
  stale: 'a list gives its previous answer',
  half: 'a delete fails with half of the files gone, and the rest just fails',
  'crash-half': 'the same, and the controller dies',
  'crash-before': 'the controller dies',
  'crash-after': 'it works, and the controller dies',
}

/** Fixed, so that digests are the same in every run. */
const IDENTITY = JSON.stringify({ version: 1, installation: '1'.repeat(16), digestKey: '2'.repeat(64) })
const DEADLINE_MS = 30_000
const MAY_BE_STALE = ['list', 'containers', 'providers', 'attached', 'policy', 'forwardList']

export const LINE_0_1 = {
  root: false,
  privateNames: true,
  placesCredentials: true,
  recoversFromError: true,
  refusesTlsModes: true,
  requiresPlaintextOptIn: true,
  stablePlaceholders: true,
}

export class Model {
  /** Destroyed sandboxes whose snapshots could not be marked as ended. */
  unmarked = new Set()
  now = 1_000_000_000
  sandboxes = new Map()
  providers = new Map([['shared', { variable: 'SHARED_KEY', value: 'theirs', version: 0 }]])
  images = new Set(['plain:1', 'plain:2', 'broken:1', 'empty:1', 'mute:1'])
  tunnels = new Map()
  rows = new Map()
  foreignPorts = new Set()
  hiddenPorts = new Set()
  disk = new Map([['identity.json', IDENTITY]])
  /** Snapshots and carried copies, each with the files that it holds. */
  snapshots = []
  carried = new Map()
  repository = new ModelRepository()
  fetched = new Map()
  alerts = []
  /** Every chat message that an agent got, with its answer's status. */
  chats = []
  /** The status with which every model provider fails, while it does. */
  outage = undefined
  /** The keys that model providers answer with 401. */
  wrongKeys = new Set()
  revoked = new Set()
  violations = []
  /** The gateway lists no sandbox, and finds none by name, as just after a reboot. */
  unlisted = false
  hasEngine = true
  /** What sets the gateway's line of OpenShell apart from 0.0. */
  traits = {}
  globalPolicy = false
  /** When the gateway's records began. */
  gatewayCreated = 0
  /** Every change to the modelled host or the disk, by name. */
  effects = []
  /** Decides each call's fate: none, one of FATES, or `pretend`, which does nothing and reports success. */
  fate = (_call, _isEffect) => undefined
  mayLose = (_sandbox) => false
  afterEffect = (_call) => {}
  ids = 1

  nextId = () => ++this.ids
  always = (value) => okAsync(value)
  witness = new Witness(this)
  /** What the gateway is in the middle of, and will finish by itself. */
  pending = []
  /** Set it to a list, to have every effect and fault noted there. */
  trace = undefined
  /** How far the controller's clock is ahead. */
  skew = 0
  /** Left out, snapshots and carried copies are only lists. */
  store = undefined
  #inFlight = new Set()
  #answers = new Map()
  #registry = {}

  registry() {
    const text = this.disk.get('registry.json')
    if (text !== this.#registry.text) this.#registry = { text, sandboxes: text && JSON.parse(text).sandboxes }
    return this.#registry.sandboxes ?? {}
  }

  check(holds, violation) {
    if (!holds) this.violations.push(violation)
  }

  later(ms, finish) {
    this.pending.push({ at: this.now + ms, finish })
  }

  catchUp() {
    const due = this.pending.filter(({ at }) => at <= this.now)
    this.pending = this.pending.filter(({ at }) => at > this.now)
    for (const { finish } of due) finish()
  }

  /** Sandboxes come back with only their main process. */
  reboot() {
    for (const { inside } of this.sandboxes.values()) Object.assign(inside, { processes: {}, stray: undefined })
    this.tunnels.clear()
  }

  /** The gateway starts on an empty database, and its containers stay. */
  renewGateway() {
    for (const sandbox of this.sandboxes.values()) Object.assign(sandbox, { orphaned: true, attached: [] })
    for (const name of this.providers.keys()) if (name.startsWith('sk-')) this.providers.delete(name)
    this.tunnels.clear()
    this.gatewayCreated = ++this.now
  }

  /** The gateway restarts with another credential key. An administrator has stored the shared provider again. */
  changeCredentialKey() {
    for (const [name, provider] of this.providers) if (name !== 'shared') provider.unreadable = true
    for (const sandbox of this.sandboxes.values()) delete sandbox.lag
    this.reboot()
  }

  /** A stale answer is the one before the last change, and is at most a few seconds behind. */
  #answer(key, value, stale) {
    const text = JSON.stringify(value)
    const last = this.#answers.get(key)
    const older = last && last.text !== text ? { text: last.text, at: last.at } : last?.older
    this.#answers.set(key, { text, older, at: this.now })
    return stale && this.now - older?.at < 5000 ? JSON.parse(older.text) : value
  }

  visibleProviders({ lag, attached }) {
    const all = attached.toSorted().map((name) => this.providers.get(name))
    // The gateway fetches them together, so one that it cannot decrypt hides the rest.
    return lag?.until > this.now ? lag.providers : all.some(({ unreadable }) => unreadable) ? [] : all
  }

  shutDown(sandbox, phase) {
    Object.assign(sandbox, { phase, container: sandbox.container && 'exited' })
    Object.assign(sandbox.inside, { processes: {}, stray: undefined })
    for (const [port, { sandboxId }] of this.tunnels) if (sandboxId === sandbox.id) this.tunnels.delete(port)
    if (phase !== 'Error') for (const [port, name] of this.rows) if (name === sandbox.name) this.rows.delete(port)
  }

  /** Real files take real time. */
  #awaited(work) {
    const done = work.then(ok, refusal).finally(() => this.#inFlight.delete(done))
    this.#inFlight.add(done)
    return done
  }

  /** Gives whether there was anything to wait for. */
  async idle() {
    return (await Promise.all(this.#inFlight)).length > 0
  }

  /** Runs one controller process. Gives 'crashed' if a fate kills it, after which it does nothing more. */
  process(main) {
    return new Promise((resolve, reject) => {
      let dead = false
      const never = new Promise(() => {})
      const outcome = (name, isEffect, work, about) => {
        if (dead) return never
        if (this.pending.length > 0) this.catchUp()
        this.witness.locks = locks
        const fate = this.fate(name, isEffect)
        if (fate || (isEffect && !name.startsWith('disk.'))) this.trace?.push(fate ? `${name}: ${fate}` : name)
        const failed = () => err(problem('model.fault', `${name} failed`))
        if (fate === 'hang') return new Promise(setImmediate).then(() => ((this.now += DEADLINE_MS), failed()))
        if (fate === 'pretend' && isEffect) return ok({ swapped: true })
        const isHalf = fate?.endsWith('half')
        const end = (result) => {
          const lost = fate === 'lose' || isHalf || (fate === 'slow' && isEffect && name !== 'delete')
          if (dead) return never
          if (!fate?.startsWith('crash')) return result && !lost ? result : failed()
          dead = true
          void this.idle().then(() => resolve('crashed'))
          return never
        }
        if (fate === 'fail' || fate === 'crash-before' || (isHalf && name !== 'delete')) return end()
        if (isEffect) this.effects.push(name)
        const result = attempt(() => work(isHalf ? 'half' : fate === 'slow'))
        if (isEffect) this.afterEffect(name)
        if (result.isOk() && result.value instanceof Promise) return this.#awaited(result.value).then(end)
        const mayBeStale = MAY_BE_STALE.includes(name) && result.isOk()
        return end(mayBeStale ? ok(this.#answer(`${name} ${about}`, result.value, fate === 'stale')) : result)
      }
      const call = (isEffect) => (name, work, about?) =>
        new ResultAsync((async () => outcome(name, isEffect, work, about))())
      const locks = new Set()
      const sleep = async (ms) => (dead ? never : void (this.now += ms))
      const deps = this.#deps({ read: call(false), effect: call(true), held: locks }, sleep)
      main(deps).then(resolve, reject)
    })
  }

  #deps(calls, sleep) {
    const { read, effect } = calls
    return {
      store: new Store(this.#disk(calls)),
      archives: modelArchives(this, calls),
      backups: modelBackups(this, calls),
      runtime: memoize((place) => modelRuntime(this, calls, place), describeLocation),
      selectedGateway: () => okAsync('lab'),
      clock: { now: () => this.now + this.skew, sleep },
      host: {
        listeners: () =>
          read('listeners', () => [
            ...[...this.foreignPorts].map((port) => ({ port })),
            ...[...this.tunnels].map(([port, tunnel]) => ({ port, tunnel })),
          ]),
        canBind: async (port) => [this.foreignPorts, this.hiddenPorts, this.tunnels].every((held) => !held.has(port)),
        answers: async (_, port) => {
          this.check(!this.foreignPorts.has(port), `the foreign listener on ${port} was probed`)
          return this.serves(port)
        },
        isAlive: ({ pid }) => [...this.tunnels.values()].some((each) => each.pid === pid),
        post: async (_, { text }) => (await effect('post', () => this.alerts.push(text))).isOk(),
        end: ({ pid }) =>
          effect('end', () => this.tunnels.forEach((each, port) => each.pid === pid && this.tunnels.delete(port))),
        nemoclaw: () => read('nemoclaw', () => []),
      },
    }
  }

  serves(port) {
    const tunnel = this.tunnels.get(port)
    const processes = Object.values(this.sandboxes.get(tunnel?.name)?.inside.processes ?? {})
    if (this.sandboxes.get(tunnel?.name)?.supervised === port) return !tunnel.broken
    return !tunnel?.broken && processes.some((process) => process.port === port && !process.frozen)
  }

  #disk({ read, effect, held }) {
    const locks = new Map()
    const below = (folder) => [...this.disk.keys()].filter((path) => path.startsWith(`${folder}/`))
    return {
      root: '/state',
      read: (path) => read('disk.read', () => this.disk.get(path)),
      list: (folder) =>
        read('disk.list', () => [...new Set(below(folder).map((path) => path.slice(folder.length + 1).split('/')[0]))]),
      write: (path, content) =>
        effect(`disk.write ${path}`, () => {
          const before = this.registry()
          this.disk.set(path, content)
          this.witness.written(path, content, before)
        }),
      append: (path, line) => effect('disk.append', () => this.witness.written(path, line)),
      remove: (path) =>
        effect(`disk.remove ${path}`, () => [path, ...below(path)].forEach((each) => this.disk.delete(each))),
      lock: (name) => {
        const earlier = locks.get(name) ?? Promise.resolve()
        let release
        locks.set(name, new Promise((resolve) => (release = resolve)))
        return ResultAsync.fromSafePromise(earlier.then(() => (held.add(name), () => (held.delete(name), release()))))
      },
    }
  }
}

function attempt(work) {
  try {
    return ok(work())
  } catch (error) {
    return refusal(error)
  }
}

function refusal(error) {
  if (error instanceof Refused) return err(problem(error.code, error.message))
  throw error
}
