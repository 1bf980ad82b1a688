// The inside of a model sandbox. It is written from the helper's contract, and shares no code with it or with `predict`.
import { hash } from 'node:crypto'

export class Refused extends Error {
  constructor(code) {
    super(code)
    this.code = code
  }
}

export const newInside = () => ({ marker: undefined, processes: {}, exits: {}, files: new Map(), displaced: new Map() })

const CLOSED = { is: 'refused', why: 'permission denied' }
const sha256 = (text) => hash('sha256', text)
const assigned = (text = '') => text.split('\n').map((line) => /^(\w+)=/.exec(line)?.[1])

export function guestOperations(model, sandbox, root) {
  const { inside } = sandbox
  const { files, processes } = inside
  const content = (file) => (files.has(file) ? { is: 'file', text: files.get(file) } : { is: 'missing' })
  // As in OpenShell, any provider that comes or goes renews everybody's placeholders.
  const credentials = () => {
    const providers = model.visibleProviders(sandbox)
    return {
      variables: providers.flatMap(({ variable }) => variable ?? []),
      digest: sha256(
        JSON.stringify(
          providers.map((each) => (each.profile?.stable ? [each.variable, each.id] : [each, model.providers.size])),
        ),
      ),
    }
  }
  const healthOf = ({ frozen, since }, startupMs) =>
    !frozen ? 'ok' : model.now - since < startupMs ? 'starting' : 'failing'

  return {
    inspect: (request) => ({
      uid: 1000,
      privileged: false,
      marker: inside.marker ? { is: 'valid', ...inside.marker } : { is: 'missing' },
      processes: Object.fromEntries(
        Object.entries(processes).map(
          ([name, { pid, port, digest, credentials, placeholders, providers, ...rest }]) => [
            name,
            {
              pid,
              startTime: '1',
              uid: 1000,
              port,
              digest,
              credentials,
              placeholders,
              providers,
              health: healthOf(rest, request.heal.startupMs),
              readiness: request.processes.find((each) => each.name === name)?.readiness && {
                ready: !rest.channelDown,
                failing: rest.channelDown ? ['telegram'] : [],
              },
            },
          ],
        ),
      ),
      missingPrograms: sandbox.image === 'empty:1' ? ['hermes'] : [],
      exits: { ...inside.exits },
      unusable: sandbox.image === 'folderless:1' ? [{ path: '/run/sandkeeper-agent', is: 'missing' }] : [],
      shield: inside.shield,
      stray: inside.stray,
      misowned: inside.misowned,
      config: inside.misowned && inside.misowned.example === request.configFile ? CLOSED : content(request.configFile),
      files: Object.fromEntries(
        request.files.map((path) => [
          path,
          files.has(path) ? { is: 'file', sha256: sha256(files.get(path)), executable: false } : { is: 'missing' },
        ]),
      ),
      overridden:
        request.envFile?.variables.filter((name) => assigned(files.get(request.envFile.file)).includes(name)) ?? [],
      credentials: credentials(),
      placeholders: credentials().variables.sort(),
      stablePlaceholders: Object.fromEntries(
        model
          .visibleProviders(sandbox)
          .flatMap(({ variable, id, profile }) => (profile?.stable ? [[variable, `${id}`]] : [])),
      ),
    }),
    credentials,
    supervised: () => ({ port: sandbox.supervised, answering: [sandbox.supervised] }),
    'root.check': () => ({ capable: root }),
    'marker.publish': ({ port }) => {
      if (!root && inside.marker?.owner === 'root') throw new Refused('guest.failed')
      model.witness.used(sandbox.name, port)
      inside.marker = { port, owner: root ? 'root' : 'user' }
    },
    launch: ({ name, port, digest, providers, marker, environment }) => {
      model.check(!root, 'root launched an agent')
      if (processes[name]?.digest === digest && processes[name].port === port) return
      if (processes[name]) throw new Refused('agent.survivor')
      if (inside.marker?.port !== marker.port) throw new Refused('marker.unpublished')
      model.witness.used(sandbox.name, port)
      model.check(files.get('half') === undefined, 'an agent was launched on half of its data')
      sandbox.hasData = true
      delete inside.exits[name]
      if (sandbox.image === 'broken:1') return void files.set('memory', 'mangled')
      if (files.get('config.yaml')?.includes('invalid'))
        return void (inside.exits[name] = { status: 78, outOfMemory: false })
      if (environment.literal.FATAL || files.get('config.yaml')?.includes('fatal')) return
      const secrets = Object.fromEntries(
        model.visibleProviders(sandbox).map(({ variable, value }) => [variable, value]),
      )
      processes[name] = {
        pid: model.nextId(),
        since: model.now,
        port,
        digest,
        credentials: credentials().digest,
        placeholders: credentials().variables.sort(),
        providers,
        environment,
        secrets,
        mute: sandbox.image === 'mute:1' || environment.literal.MUTE || files.get('config.yaml')?.includes('typo'),
      }
    },
    await: ({ name, startupMs }) => {
      if (processes[name]?.frozen) model.now = Math.max(model.now, processes[name].since + startupMs)
      const outcome = !processes[name] ? 'exited' : processes[name].frozen ? 'silent' : 'ok'
      return { outcome, log: outcome === 'ok' ? undefined : sandbox.log }
    },
    // As Hermes does, it reports its model's failure as a completion.
    chat: ({ headers }) => {
      const agent = processes.api
      if (!agent || agent.frozen) return { outcome: agent ? 'silent' : 'gone', status: 0, body: '', forgotten: true }
      model.check(headers.authorization === `Bearer ${agent.environment.serverKey}`, 'a chat had the wrong key')
      const keys = Object.values(agent.secrets)
      const status = model.outage ?? (keys.some((key) => model.wrongKeys.has(key)) ? 401 : agent.mute ? 404 : 200)
      model.witness.chatted(sandbox.name, status)
      const content = status === 200 ? 'OK' : `HTTP ${status}: refused, with the keys ${keys}`
      const choices = [{ message: { content }, finish_reason: status === 200 ? 'stop' : 'error' }]
      return { outcome: 'answered', status: 200, body: JSON.stringify({ choices }), forgotten: true }
    },
    checks: ({ checks, environment }) =>
      checks.map(({ name }) => ({
        name,
        outcome: sandbox.checks?.[name] ?? (environment.literal.FAILS === name ? 'functional' : 'ok'),
        reason: 'Model',
        detail: 'as modelled',
      })),
    'config.shield': ({ on }) => void (inside.shield = on ? 'on' : undefined),
    'layout.repair': () => void ((root || !inside.misowned?.foreign) && delete inside.misowned),
    'stray.stop': () => void (root && delete inside.stray),
    stop: ({ name, drain }) => {
      // A turn in progress takes a minute, and ends unfinished unless the process is drained for that long.
      const isInterrupted = processes[name]?.busy && !(drain?.timeoutMs >= 60_000)
      if (processes[name]?.busy) sandbox.lastTurn = isInterrupted ? 'interrupted' : 'finished'
      delete processes[name]
      return {}
    },
    'file.read': ({ file }) => content(file),
    'file.swap': ({ file, expected, content: text }) => {
      if (inside.shield && file === 'config.yaml') throw new Refused('guest.failed')
      const swapped = expected === undefined || (files.get(file) ?? null) === expected
      if (swapped) files.set(file, text)
      return { swapped }
    },
    'files.sync': ({ write, release }) => {
      for (const path of release) files.delete(path)
      for (const { path, base64 } of write) files.set(path, Buffer.from(base64, 'base64').toString())
    },
    'env.disarm': ({ file, variables }) => {
      const lines = (files.get(file) ?? '').split('\n')
      files.set(file, lines.map((line) => (variables.includes(assigned(line)[0]) ? `# ${line}` : line)).join('\n'))
    },
  }
}
