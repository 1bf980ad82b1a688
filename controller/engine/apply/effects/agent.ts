import { err, ok, okAsync, ResultAsync } from 'neverthrow'
import type { Reply } from '../../../../agents/shared/protocol.ts'
import { describeExit, nameOf } from '../../../../reconcilers/compare/exits.ts'
import { getProvidersDigest } from '../../../../reconcilers/compare/credentials.ts'
import { launchDigest } from '../../../../reconcilers/compare/launch.ts'
import { problem } from '../../../../reconcilers/model/problem.ts'
import { present, ifPresent } from '../../../../reconcilers/model/observation.ts'
import type { KindsOf, Step } from '../../../../reconcilers/model/step.ts'
import { getOwn } from '../../../../reconcilers/model/values.ts'
import type { AsyncResult } from '../../../util/result.ts'
import {
  buildStopRequest,
  credentialQuery,
  environmentOf,
  markerOf,
  pidFileOf,
  probesOf,
} from '../../guest-requests.ts'
import { knownSecrets } from '../../known-secrets.ts'
import { quoteLog } from '../../log-quote.ts'
import { GUEST_TIMEOUT_MS } from '../../../runtimes/guest.ts'
import { asRoot, type Effects, type EffectContext, poll } from '../effect.ts'
import { writeConfigDefaults } from './config-defaults.ts'
import { heavy } from './sandbox.ts'
import { verificationEffects } from './verification.ts'

export const agentEffects: Effects<KindsOf<'agent'>> = {
  'agent.pace': ({ seconds }, { deps, signal }) =>
    poll(deps.clock, seconds * 1000, () => okAsync(signal?.aborted === true)),
  'agent.stop': ({ process }, io) => stopProcess(process, io),
  'agent.evict': (_, io) => {
    const inside = ifPresent(io.view.inside)
    const pidFile = pidFileOf(io.target.desired)
    if (!inside?.stray || !pidFile) return okAsync()
    const request = { ...inside.stray, pidFile }
    return inside.stray.uid === inside.uid
      ? io.runtime.guest(io.name, 'stray.stop', request)
      : asRoot(io, 'stray.stop', request)
  },
  'agent.start': (step, io) =>
    heavy(io, () =>
      writeConfigDefaults(io)
        .andThen(() => launch(step, io))
        .andThen(() => awaitHealth(step.process, io)),
    ),
  'agent.await': ({ process }, io) => awaitHealth(process, io),
  ...verificationEffects,
}

function stopProcess(process: string, io: EffectContext): AsyncResult<void> {
  const isHealthy = getOwn(ifPresent(io.view.inside)?.processes, process)?.health === 'ok'
  const request = buildStopRequest(io.target.desired, process, isHealthy)
  const timeoutMs = (request.drain?.timeoutMs ?? 0) + request.graceMs + GUEST_TIMEOUT_MS
  return io.runtime.guest(io.name, 'stop', request, timeoutMs).map(({ drainTimedOut }) => {
    if (drainTimedOut) io.tell(`${nameOf(process)} was stopped before it reported that it was idle`)
  })
}

function launch({ process, port }: Step<'agent.start'>, io: EffectContext): AsyncResult<unknown> {
  const { runtime, name, target, view, identity } = io
  const { desired } = target
  const { command = [] } = desired.manifest.processes[process] ?? {}
  const apiPort = target.ports.api ?? 0
  const forRuntime = view.capabilities.privateNames ? desired.manifest.privateNamesEnv : undefined
  // Without isolation, HTTPS_PROXY is the user's own, and comes with their NO_PROXY.
  const proxyVariable = view.capabilities.isolates ? desired.proxyVariable : undefined
  return ResultAsync.combine([environmentOf(process, desired, io.files), providersAtLaunch(io)]).andThen(
    ([environment, providers]) =>
      runtime.guest(name, 'launch', {
        name: process,
        command,
        environment: { ...environment, proxyVariable, templates: { ...forRuntime, ...environment.templates } },
        marker: { ...markerOf(desired, apiPort), port: apiPort },
        port,
        digest: launchDigest(target, view, process),
        credentials: credentialQuery(identity, [desired]),
        providers,
        pidFile: pidFileOf(desired),
        drainFile: probesOf(desired, process).drainFile,
        history: desired.manifest.state?.history,
      }),
  )
}

/** A digest that lacks a version would later pass for a rotation. So an observation that missed one is repeated. */
function providersAtLaunch({ runtime, name, view }: EffectContext): AsyncResult<string> {
  const isWhole = ifPresent(view.attached)?.every(
    (provider) => getOwn(ifPresent(view.providers), provider) !== undefined,
  )
  if (isWhole) return okAsync(getProvidersDigest(view))
  return ResultAsync.combine([runtime.attached(name), runtime.providers()])
    .map(([attached, providers]) =>
      getProvidersDigest({ ...view, attached: present(attached), providers: present(providers) }),
    )
    .orElse(() => ok(getProvidersDigest(view)))
}

function awaitHealth(process: string, io: EffectContext): AsyncResult<void> {
  const { runtime, name, target } = io
  const { startupMs } = target.desired.heal
  const request = { ...probesOf(target.desired, process), startupMs }
  return runtime.guest(name, 'await', request, startupMs + GUEST_TIMEOUT_MS).andThen((reply) => {
    if (reply.outcome === 'ok') return ok()
    return adviceAfter(process, reply.log, io).andThen((next) =>
      err(problem(`agent.${reply.outcome}`, `${nameOf(process)} ${failureOf(process, reply, io)}`, next)),
    )
  })
}

function failureOf(process: string, { outcome, exit }: Reply<'await'>, { target, view }: EffectContext): string {
  const { ports, desired } = target
  if (outcome === 'silent') return `did not answer on port ${ports[process]} within ${desired.heal.startupMs / 1000} s`
  return `${exit?.outOfMemory ? describeExit(exit, desired, view) : 'exited'} before it answered`
}

/**
 * A log can hold what no redaction knows of. So it is quoted in the advice, which only whoever runs the command reads,
 * and never in the message, which goes to the registry, the events and the webhook.
 */
function adviceAfter(
  process: string,
  log: string | undefined,
  { deps, runtime, name, secrets }: EffectContext,
): AsyncResult<string> {
  const see = `See: sandkeeper logs ${name}${process === 'api' ? '' : ` --process ${process}`}`
  if (!log) return okAsync(see)
  return knownSecrets(deps, runtime, name)
    .map((known) => quoteLog(log, [...known, ...secrets.values()]))
    .map((quote) => (quote ? `${see}; its log ends with: ${quote}` : see))
    .orElse(() => ok(see))
}
