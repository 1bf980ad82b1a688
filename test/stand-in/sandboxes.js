// Listing and creating sandboxes.
import { randomUUID } from 'node:crypto'
import { chmodSync, existsSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { effectivePolicy, findClash } from './endpoints.js'
import { fail, INVALID, PRECONDITION, refuse, warn } from './errors.js'
import { admitMounts, makeMountPoints } from './mounts.js'
import { readPolicy } from './policies.js'
import { records } from './records.js'
import { imageAtGateway } from './registry.js'
import { print, timestamp } from './state.js'

const EXIT_CODES = { MainProcessCompleted: 0, MainProcessFailed: 143 }

export function sandboxCommands(context) {
  const { state, settings, modern, scope, workspace, flags, flag, page } = context
  const { read, find, save, all, enter } = records(context)

  function shown({ id, name, phase, labels, reason = '', message = '', createdAt = 0 }) {
    const common = { id, name, workspace, phase, labels, annotations: {}, created_at: timestamp(createdAt) }
    if (!modern) return common
    const invalid = reason === 'ConfigurationInvalid'
    const condition = (type) => ({
      type,
      status: phase === 'Ready' ? 'True' : 'False',
      reason,
      message,
      last_transition_time: '',
    })
    return {
      ...common,
      exit_code: EXIT_CODES[reason] ?? null,
      conditions: (invalid ? ['ConfigurationReady', 'Ready'] : ['Ready']).map(condition),
      configuration_admission: { state: invalid ? 'rejected' : 'accepted', error: invalid ? message : '' },
      provisioning: null,
    }
  }

  /** A name that is only a profile's is passed over, and the sandbox is made without it. */
  function exists(provider) {
    if (state.read(`${scope}/providers/${provider}`)) return true
    if (!state.read(`${scope}/profiles/${provider}`))
      fail(`provider '${provider}' not found and no provider profile named '${provider}' is available`)
    warn(`! Skipping provider '${provider}' (--no-auto-providers)`)
    return false
  }

  /** 0.0 makes the policy's folders as root. 0.1 cannot, so /run holds what the image put there and takes no more. */
  function makeContainer({ id, name }, image, mounts) {
    const folders = ['/sandbox', '/tmp', ...(modern ? ['/run', ...image.folders] : [])]
    for (const folder of folders) mkdirSync(join(state.rootOf(id), folder), { recursive: true })
    makeMountPoints(state.rootOf(id), mounts)
    if (image.layer) symlinkSync(join(image.layer, 'node_modules'), join(state.rootOf(id), 'node_modules'))
    if (modern) chmodSync(join(state.rootOf(id), 'run'), 0o555)
    state.write(`containers/${id}`, {
      id: `c0ffee${id.replaceAll('-', '')}`,
      sandboxId: id,
      name,
      image: modern ? image.id : flag('--from'),
      mounts,
      createdAt: Date.now(),
    })
  }

  return {
    'sandbox list': () => {
      const wanted = flag('--selector')?.split(',') ?? []
      const selected = ({ labels }) => wanted.map((pair) => pair.split('=')).every(([key, is]) => labels[key] === is)
      page('sandboxes', all().filter(selected).map(shown))
    },

    'sandbox get': (name) => {
      const sandbox = find(name)
      const source = settings.globalPolicy ? 'global' : 'sandbox'
      const policy = settings.globalPolicy ?? effectivePolicy(context, sandbox)
      const revisions = { current_policy_version: 1, revision: sandbox.policyLoadError ? 2 : 1 }
      print({ ...shown(sandbox), ...revisions, policy_source: source, policy })
    },

    'sandbox create': () => {
      const name = flag('--name')
      const attached = (flags['--provider'] ?? []).filter(exists)
      const labels = Object.fromEntries((flags['--label'] ?? []).map((label) => label.split('=')))
      const policy = flag('--policy') ? readPolicy(context) : { version: 1 }
      const sandbox = { id: randomUUID(), name, labels, policy, attached, flags, createdAt: Date.now() }

      const maxLength = modern ? 63 : 19
      if (name.length > maxLength) refuse(INVALID, `name exceeds maximum length (${name.length} > ${maxLength})`)
      const clash = findClash(context, sandbox)
      if (clash) refuse(PRECONDITION, clash)
      if (modern && flag('--driver-config-json') && !settings.allow_driver_config)
        refuse(
          PRECONDITION,
          'caller driver config is disabled; a gateway administrator must enable allow_driver_config',
        )
      const mounts = admitMounts(context)
      if (flag('--gpu') && !settings.gpus) refuse(PRECONDITION, 'no NVIDIA CDI GPU devices were discovered')
      if (Number(flag('--gpu')) > settings.gpus) {
        const available = `only ${settings.gpus} selectable NVIDIA CDI GPU devices are available`
        refuse(PRECONDITION, `GPU sandbox requested ${flag('--gpu')} GPUs, but ${available}`)
      }
      if (read(name)) fail(`sandbox '${name}' already exists`)

      const image = imageAtGateway(context, flag('--from'))
      if (!image) {
        const message = `docker image '${flag('--from')}' is not present locally`
        save({ ...sandbox, phase: 'Error', reason: 'ImagePullFailed', message })
        fail(`sandbox entered error phase while provisioning: ImagePullFailed: ${message}`)
      }
      if (modern && settings.driver === 'docker' && image.lacksCommand) {
        const message = 'create Docker identity resolver container: no command specified'
        save({ ...sandbox, phase: 'Error', reason: 'IdentityResolutionFailed', message })
        fail(`sandbox entered error phase while provisioning: IdentityResolutionFailed: ${message}`)
      }
      if (!modern) policy.filesystem_policy?.read_only?.push('/app')
      sandbox.image = flag('--from')
      makeContainer(sandbox, image, mounts)
      if (modern && settings.invalidConfiguration) {
        enter(sandbox, 'Provisioning', 'ConfigurationInvalid', settings.invalidConfiguration)
        fail(
          `sandbox provisioning timed out after 300s. Last reported status: ConfigurationInvalid: ${settings.invalidConfiguration}`,
        )
      }
      if (settings.broken === 'create') enter(sandbox, 'Error', 'MainProcessFailed')
      else enter(sandbox, 'Ready')
    },

    logs: (name) => {
      const log = state.path(`${find(name).id}.log`)
      print(existsSync(log) ? readFileSync(log, 'utf8') : '')
    },
  }
}
