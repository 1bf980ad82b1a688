// Several model hosts that share one backup repository and one git history, which has the sandbox `a`.
import { ModelRepository } from './backups.ts'
import { ModelHost } from './host.ts'

const BOT = { channels: { telegram: { botToken: { fromEnv: 'BOT_a' }, allowedUsers: ['1'] } } }

/** After each effect on any host it checks that one agent runs at most, and that a launch has the agent's data. */
export class Estate {
  repository = new ModelRepository()
  hosts = {}
  /** The hosts that have no power. */
  dead = new Set()
  violations = []
  /** What the agent knows. */
  memory = ''
  /** Whether something has happened that can cost what no backup holds. */
  mayLose = false
  #learnt = 0
  #key

  /** The spec starts on the first host. */
  constructor(names, spec = {}, traits = {}) {
    Object.assign(this, { names, traits, spec: { ...BOT, ...spec, ...(names.length > 1 && { host: names[0] }) } })
    for (const name of names) this.#install(name)
  }

  #install(name) {
    const host = new ModelHost({ a: this.spec })
    const now = Math.max(host.model.now, ...Object.values(this.hosts).map(({ model }) => model.now))
    Object.assign(host, { name, isOneOfSeveral: this.names.length > 1 })
    host.useBackups()
    host.env.BOT_a = 'secret-bot-a'
    const { repository, violations, traits } = this
    Object.assign(host.model, { repository, violations, traits, now, learnt: {} })
    host.model.afterEffect = (effect) => this.#check(name, effect)
    this.hosts[name] = host
  }

  /** The hosts on which the agent runs. */
  get running() {
    return this.names.filter((name) => this.hosts[name].agent('a'))
  }

  /** Whether the host's record says that it has the sandbox's data. */
  holds(name) {
    const record = this.hosts[name].model.registry().a
    return (record?.sandbox?.id ?? record?.carry) !== undefined && record.handover?.state !== 'held'
  }

  #check(name, effect) {
    const { model } = this.hosts[name]
    model.check(this.running.length <= 1, `the agent runs on ${this.running.join(' and ')}`)
    if (effect !== 'launch' || !this.hosts[name].agent('a')) return
    const memory = this.hosts[name].files('a').get('memory') ?? ''
    const saved = (this.repository.backups ?? []).map(({ files }) => files.get('memory') ?? '')
    const isLastBackup = saved.every((each) => !this.memory.startsWith(each) || memory.startsWith(each))
    const isSound = this.mayLose ? this.memory.startsWith(memory) && isLastBackup : memory === this.memory
    model.check(isSound, `the agent on ${name} starts with "${memory}", and knew "${this.memory}"`)
    const key = model.disk.get('sandboxes/a/server-key')
    model.check(!this.#key || key === this.#key || saved.length === 0, `the server key has changed on ${name}`)
    Object.assign(this, { memory, mayLose: false })
    this.#key = key
  }

  /** The running agent learns something that it never knew before. */
  learn() {
    const files = this.hosts[this.running[0]]?.files('a')
    files?.set('memory', (this.memory = `${files.get('memory') ?? ''}${++this.#learnt},`))
  }

  /** Commits a change of the spec, which the hosts `pulling` get at once. */
  commit(patch, pulling = this.names) {
    this.spec = Object.fromEntries(Object.entries({ ...this.spec, ...patch }).filter(([, it]) => it !== undefined))
    for (const name of pulling) this.pull(name)
  }

  pull(name) {
    this.hosts[name].specs = { a: this.spec }
  }

  wait(ms) {
    const now = Math.max(...this.names.map((name) => this.hosts[name].model.now)) + ms
    for (const { model } of Object.values(this.hosts)) Object.assign(model, { now }).catchUp()
  }

  /** The host loses its power, and keeps its disk. */
  cut(name) {
    this.mayLose ||= this.holds(name)
    this.hosts[name].model.reboot()
    this.dead.add(name)
  }

  /** An empty machine takes the host's place. */
  replace(name) {
    this.mayLose ||= this.holds(name)
    this.dead.delete(name)
    this.#install(name)
  }
}
