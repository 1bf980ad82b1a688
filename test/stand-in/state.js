// What the stand-in programs share: JSON files below $STAND_IN, injected faults, and the processes of a sandbox.
import * as fs from 'node:fs'
import { createRequire } from 'node:module'
import { dirname, join } from 'node:path'

export function stateIn(root) {
  const path = (...parts) => join(root, ...parts)
  const read = (file) => {
    try {
      return JSON.parse(fs.readFileSync(path(file), 'utf8'))
    } catch {
      return undefined
    }
  }
  const write = (file, value) => {
    fs.mkdirSync(dirname(path(file)), { recursive: true })
    const temporary = path(dirname(file), `.${process.pid}`)
    fs.writeFileSync(temporary, JSON.stringify(value))
    fs.renameSync(temporary, path(file))
  }
  const names = (folder) =>
    (fs.existsSync(path(folder)) ? fs.readdirSync(path(folder)) : []).filter((name) => name[0] !== '.')
  const all = (folder) => names(folder).flatMap((name) => read(`${folder}/${name}`) ?? [])
  const remove = (file) => fs.rmSync(path(file), { recursive: true, force: true })

  /** Logs the call, and uses up the first fault whose words it contains. */
  function faultFor(argv) {
    fs.appendFileSync(path('calls.log'), `${JSON.stringify(argv)}\n`)
    const fault = all('faults').find(({ on }) => argv.join(' ').includes(on))
    if (fault?.once) remove(`faults/${fault.id}`)
    return fault
  }

  /** Every process that was started in a sandbox carries the sandbox's id, and its exec's, in its environment. */
  const pidsOf = (id) =>
    fs.readdirSync('/proc').filter((pid) => {
      const variables = /^\d+$/.test(pid) ? procFile(pid, 'environ') : []
      return variables.includes(`STAND_IN_SANDBOX=${id}`) || variables.includes(`STAND_IN_EXEC=${id}`)
    })

  function endProcesses(id) {
    for (let pids; (pids = pidsOf(id)).length > 0;) pids.forEach((pid) => signal(pid, 'SIGKILL'))
  }

  const rootOf = (id) => path('roots', id)
  const configure = (changes) => write('settings.json', { ...read('settings.json'), ...changes })

  function removeContainer(id) {
    endProcesses(id)
    if (fs.existsSync(join(rootOf(id), 'run'))) fs.chmodSync(join(rootOf(id), 'run'), 0o755)
    for (const folder of ['roots', 'containers']) remove(`${folder}/${id}`)
  }

  function setContainer(id, status) {
    const container = read(`containers/${id}`)
    if (status === 'exited') endProcesses(id)
    const startedAt = status === 'running' ? Date.now() : container?.startedAt
    if (container) write(`containers/${id}`, { ...container, state: status, startedAt })
  }

  const files = { path, read, write, all, remove, names, configure, faultFor }
  return { ...files, pidsOf, endProcesses, rootOf, setContainer, removeContainer }
}

/** One workspace of one gateway, and the release that serves it. */
export function worldOf(state, named, workspace = 'default') {
  const settings = state.read('settings.json')
  const gateway = named ?? settings.selected
  const [, minor, patch] = settings.version.split('.').map((part) => parseInt(part))
  const modern = minor > 0
  const since = (release) => modern && patch >= release
  return { state, settings, modern, since, gateway, workspace, scope: `gateways/${gateway}/${workspace}` }
}

export const imageFile = (tag) => `images/${encodeURIComponent(tag)}`

/** The words of a file of /proc, or none once the process has gone. */
export function procFile(pid, name) {
  try {
    return fs.readFileSync(`/proc/${pid}/${name}`, 'utf8').split('\0').slice(0, -1)
  } catch {
    return []
  }
}

/** 0.1 gives a container no capabilities, so that there even uid 0 is bound by modes and can change no owner. */
export const confined = ({ modern }, command) =>
  modern && process.getuid() === 0
    ? ['setpriv', '--bounding-set=-all', '--inh-caps=-all', '--no-new-privs', ...command]
    : command

/** JSON, or else YAML. */
export function readDocument(file) {
  const text = fs.readFileSync(file, 'utf8')
  return text.startsWith('{') ? JSON.parse(text) : createRequire(import.meta.url)('yaml').parse(text)
}

export const timestamp = (ms) => new Date(ms).toISOString().slice(0, 19).replace('T', ' ')

export function signal(pid, name) {
  try {
    return process.kill(Number(pid), name)
  } catch {
    return false
  }
}

export const print = (value) =>
  fs.writeFileSync(1, typeof value === 'string' ? value : `${JSON.stringify(value, null, 2)}\n`)

/** Splits arguments into words, flags with their values, and what follows `--`. */
export function parse(argv, switches) {
  const end = argv.includes('--') ? argv.indexOf('--') : argv.length
  const words = []
  const flags = {}
  for (let index = 0; index < end; index++) {
    const word = argv[index]
    const [, name = word, joined] = /^(--[\w-]+)=(.*)/s.exec(word) ?? []
    if (!word.startsWith('-') || word === '-') words.push(word)
    else (flags[name] ??= []).push(joined ?? (switches.includes(word) || argv[++index]))
  }
  return { words, flags, flag: (name) => flags[name]?.[0], command: argv.slice(end + 1) }
}
