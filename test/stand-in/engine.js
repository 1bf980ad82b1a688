// A stand-in for the docker and podman programs, as far as sandkeeper and the tests use them.
import { spawnSync } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { warn } from './errors.js'
import { buildLayer, commandsIn } from './layers.js'
import { withMounts } from './mounts.js'
import { push, pullFault } from './registry.js'
import { confined, imageFile, parse, print, stateIn, worldOf } from './state.js'

const argv = process.argv.slice(2)
const state = stateIn(process.env.STAND_IN)
const world = worldOf(state)
const { settings, modern } = world
const SWITCHES = [
  '--all',
  '-aq',
  '--no-trunc',
  '--quiet',
  '--force',
  '--force-rm',
  '--ignore',
  '--interactive',
  '-i',
  '--privileged',
]
const { words, flags, flag } = parse(argv, SWITCHES)
const [verb, first, second] = words

function fail(message) {
  warn(message)
  process.exit(1)
}

/** Under 0.1 each sandbox has a second container, for its supervisor. */
const containers = () =>
  state.all('containers').flatMap((each) => {
    const labels = {
      ...(settings.driver === 'podman' ? { 'openshell.managed': 'true' } : { 'openshell.ai/managed-by': 'openshell' }),
      'openshell.ai/sandbox-id': each.sandboxId,
    }
    const role = (name) => (modern ? { 'openshell.ai/isolation-role': name } : {})
    const workload = { ...each, labels: { ...labels, ...role('sandbox'), 'openshell.ai/sandbox-name': each.name } }
    const supervisor = {
      ...each,
      id: `b${each.id}`,
      log: each.supervisorLog,
      isSupervisor: true,
      labels: { ...labels, ...role('supervisor') },
    }
    return modern && !each.isSupervisorRemoved ? [supervisor, workload] : [workload]
  })
const container = (id) => containers().find((each) => each.id === id) ?? fail(`Error: No such container: ${id}`)
const image = (name) =>
  state.all('images').find((each) => [each.id, each.tag].includes(name)) ?? fail(`Error: No such image: ${name}`)

/** Fills in a Go template that names fields and labels. */
function show(object) {
  const fill = (_, json, expression) => {
    const label = /"(.*)"/.exec(expression)?.[1]
    const path = expression.split('.').slice(1)
    const value = label ? (object.Labels[label] ?? '') : path.reduce((part, key) => part?.[key], object)
    if (value === undefined) fail(`template: can't evaluate ${expression}`)
    return json ? JSON.stringify(value) : value
  }
  print(`${flag('--format').replace(/\{\{(json )?(.*?)\}\}/g, fill)}\n`)
}

/** What a Dockerfile and its base give an image: folders in /run, programs, and perhaps a layer of packages. */
function contentOf(context) {
  const file = flag('--file') ?? join(context, 'Dockerfile')
  const text = existsSync(file) ? readFileSync(file, 'utf8') : fail(`unable to read Dockerfile: ${file}`)
  const base = state.read(imageFile([...text.matchAll(/^FROM (\S+)/gm)].at(-1)?.[1]))
  const made = text.match(/^[^#\n]*(install -d|mkdir).*/gm)?.flatMap((line) => line.match(/\/run\/[\w./-]+/g) ?? [])
  const folders = [...(base?.folders ?? []), ...(made ?? [])]
  // An ENTRYPOINT clears the base's CMD.
  const lacksCommand = !/^CMD /m.test(text) && (/^ENTRYPOINT \[\]/m.test(text) || base?.lacksCommand)
  if (!text.includes('install-packages.sh')) return { folders, lacksCommand, bin: context }
  const layer = buildLayer(world, context, commandsIn(text)) ?? fail('The command returned a non-zero code: 1')
  return {
    folders,
    lacksCommand,
    layer,
    bin: [`${layer}/usr/local/bin`, `${layer}/usr/bin`, base.bin].filter(Boolean).join(':'),
  }
}

const matchesFilters = (labels) =>
  (flags['--filter'] ?? []).map((filter) => filter.split('=')).every(([, key, value]) => labels[key] === value)

const { engineVersion = settings.driver === 'podman' ? '5.4.2' : '28.5.2', kernel = '6.12.0-1-amd64' } = settings

const commands = {
  version: () => print(`${engineVersion}\n`),
  info: () =>
    show(
      settings.driver === 'podman'
        ? { Version: { Version: engineVersion }, Host: { Kernel: kernel } }
        : { ServerVersion: engineVersion, KernelVersion: kernel },
    ),
  ps: () => {
    for (const { id, state: status, labels } of containers()) {
      if (!matchesFilters(labels)) continue
      if (flag('-aq')) print(`${id}\n`)
      else show({ ID: id, State: status, Labels: labels })
    }
  },
  inspect: () => {
    const { id, state: Status, startedAt, createdAt, image, labels, mounts = [] } = container(first)
    const Mounts = mounts.map(({ source, target }) => ({ Type: 'bind', Source: source, Destination: target }))
    const State = { Status, StartedAt: startedAt }
    show({
      Id: id,
      Created: new Date(createdAt).toISOString(),
      State,
      Config: { Image: image },
      Labels: labels,
      Mounts,
    })
  },
  image: () => {
    const { id, tag, lacksCommand } = image(second)
    if (first === 'rm') state.remove(imageFile(tag))
    else show({ Id: id, RepoTags: [tag], Config: { User: 'sandbox', Cmd: lacksCommand ? null : ['node'] } })
  },
  build: () => {
    const [tag, args] = [flag('--tag'), flags['--build-arg']]
    state.write(imageFile(tag), { id: `sha256:${randomUUID()}`, tag, args, isBuilt: true, ...contentOf(first) })
  },
  // The stand-in's proxy reaches the host on loopback.
  network: () =>
    print(JSON.stringify([{ Name: second, IPAM: { Config: [{ Gateway: settings.bridge ?? '127.0.0.1' }] } }])),
  tag: () => state.write(imageFile(second), { ...image(first), tag: second }),
  push: () => {
    const name = second ?? first
    const { digest, fault } = push(world, image(first), name)
    if (fault) fail(fault)
    if (flag('--digestfile')) writeFileSync(flag('--digestfile'), digest)
    if (settings.driver === 'docker') print(`${name.split(':').at(-1)}: digest: ${digest} size: 1\n`)
  },
  pull: () => fail(`Error response from daemon: ${pullFault(world, first)}`),
  logs: () => print(container(first).log ?? ''),
  stop: () => words.slice(1).forEach((id) => state.setContainer(container(id).sandboxId, 'exited')),
  rm: () => {
    const { sandboxId, isSupervisor } = container(first)
    const file = `containers/${sandboxId}`
    if (isSupervisor) state.write(file, { ...state.read(file), isSupervisorRemoved: true })
    else state.removeContainer(sandboxId)
  },
  // A test creates a volume by writing { name, labels } to volumes/NAME.
  volume: () => {
    if (first === 'ls') {
      for (const { name, labels } of state.all('volumes')) if (matchesFilters(labels)) print(`${name}\n`)
      return
    }
    for (const name of words.slice(2)) {
      const { labels } = state.read(`volumes/${name}`) ?? fail(`Error: no such volume: ${name}`)
      if (state.read(`containers/${labels['openshell.ai/sandbox-id']}`)) fail(`remove ${name}: volume is in use`)
      state.remove(`volumes/${name}`)
    }
  },
  secret: () => fail(`Error: no secret with name or id "${second}": no such secret`),
  cp: () => {
    const [id, path] = first.split(':')
    const { sandboxId } = container(id)
    const source = state.rootOf(sandboxId) + path
    const tar = ['tar', '-C', dirname(source), '--sort=name', '-cf', '-', basename(source)]
    const [program, ...args] = withMounts(state, sandboxId, tar)
    process.exitCode = spawnSync(program, args, { stdio: 'inherit' }).status
  },
  exec: () => {
    const { sandboxId, state: status } = container(first)
    if (status !== 'running') fail(`Container ${first} is not running`)
    const input = readFileSync(0)
    // Without capabilities, root cannot read the variables of another user's process.
    const isEnvironCall = atob(/"base64":"([\w+/]{32})/.exec(input)?.[1] ?? '').includes('"environ"')
    if (modern && flag('--user') === '0' && isEnvironCall) fail('EACCES: permission denied')
    const env = { PATH: settings.path, SANDKEEPER_GUEST_ROOT: state.rootOf(sandboxId), STAND_IN_SANDBOX: sandboxId }
    const [program, ...args] = withMounts(state, sandboxId, confined(world, [process.execPath, '-']))
    process.exitCode = spawnSync(program, args, { env, input, stdio: ['pipe', 'inherit', 'inherit'] }).status ?? 1
  },
}

const fault = state.faultFor(['docker', ...argv])
if (fault?.error) fail(fault.error)
if (!commands[verb]) fail(`'${verb}' is not a command of the stand-in`)
commands[verb]()
