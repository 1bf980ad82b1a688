// Holds each effect, as it happens, to the rules in docs/architecture.md. What breaks one goes into `model.violations`.

export class Witness {
  /** The locks of the controller process whose call is in hand. */
  locks = new Set()
  /** Whether the user has given the word to replace or destroy a sandbox. */
  consents = (_name) => true
  /** Whether the user has asked for a sandbox's ports to move. */
  mayMove = (_name) => true

  /** Whether its spec still says paused. */
  isPaused = (_name) => true

  #sawOutage = false

  constructor(model) {
    this.model = model
  }

  /** Any change to a sandbox. `outside` is for its forwards, which an adopted one gets too. */
  changed({ name, foreign }, { outside = false } = {}) {
    const { model } = this
    const record = model.registry()[name]
    model.check(!foreign || (outside && record?.adopted), `the foreign sandbox ${name} was touched`)
    model.check(this.locks.has(`sandbox-${name}`), `${name} was changed without its lock`)
    model.check(model.disk.has(`sandboxes/${name}/journal.json`), `${name} was changed with no journal`)
    model.check(
      !(record?.paused.spec && this.isPaused(name)) || this.#isFinishing(name),
      `${name} was changed while paused`,
    )
  }

  #isFinishing(name) {
    return this.model.disk.get(`sandboxes/${name}/journal.json`)?.includes('"purpose":"destroy"')
  }

  used(name, port) {
    const recorded = Object.values(this.model.registry()[name]?.ports ?? {}).includes(port)
    this.model.check(recorded, `${name} used port ${port} before it was recorded`)
  }

  chatted(name, status) {
    const { model } = this
    const { target, applied, failed } = model.registry()[name]
    model.check(target !== applied?.revision && !failed, `${name} got a chat with no change under way`)
    model.chats.push({ sandbox: name, status })
    this.#sawOutage ||= model.outage !== undefined
  }

  /** Only an outage can hide that an agent is mute. The specs that make one mute all ask for a chat. */
  #committed(name) {
    const isMute = this.model.sandboxes.get(name)?.inside.processes.api?.mute
    this.model.check(!isMute || this.#sawOutage, `a spec that leaves ${name} mute was marked as working`)
  }

  deleted(sandbox) {
    const { model } = this
    const { name, hasData, inside } = sandbox
    const memory = inside.files.get('memory')
    const copies = [
      model.carried.get(name),
      ...model.snapshots.map((each) => each.sandbox === name && each.occasion === 'final' && each.files),
    ]
    const isSaved = copies.some((copy) => copy && [copy.get('memory'), undefined, 'mangled'].includes(memory))
    model.check(!hasData || isSaved || model.mayLose(sandbox), `the data of ${name} was deleted`)
    model.check(!hasData || this.consents(name), `${name} was deleted without the user's word`)
  }

  written(path, content, before?) {
    const { model } = this
    if (!/\/secrets\/|(^|\/)backup\.json$/.test(path))
      model.check(!content.includes('secret-'), `${path} holds a secret`)
    if (path !== 'registry.json') return
    model.check(this.locks.has('registry'), 'the registry was written without its lock')
    const holders = new Map()
    for (const [name, { ports, applied }] of Object.entries(model.registry())) {
      for (const port of [...Object.values(ports), ...Object.values(applied?.ports ?? {})]) {
        model.check((holders.get(port) ?? name) === name, `two sandboxes hold port ${port}`)
        holders.set(port, name)
      }
      const old = before[name]
      if (old && applied && applied.revision !== old.applied?.revision) this.#committed(name)
      const moved = old?.served.includes(old.ports.api) && old.ports.api !== ports.api
      model.check(!moved || this.mayMove(name), `the port of ${name} moved by itself`)
    }
  }
}
