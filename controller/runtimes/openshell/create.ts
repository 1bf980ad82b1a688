// Creating a sandbox, and having OpenShell validate a create request without creating anything.
import { dirname } from 'node:path'
import { err, ok, safeTry } from 'neverthrow'
import { permitMounts } from '../../../reconcilers/concerns/mounts.ts'
import { describeMissingCommand } from '../../../reconcilers/concerns/preflight.ts'
import type { Capabilities } from '../../../reconcilers/model/observed.ts'
import { problem, type Problem } from '../../../reconcilers/model/problem.ts'
import { type AsyncResult, nothing } from '../../util/result.ts'
import { withScratchFile } from '../../util/scratch.ts'
import type { CreateRequest, Runtime } from '../runtime.ts'
import type { Cli } from './cli.ts'
import { getDriverSettings, MOUNTS_REFUSED, withMounts } from './mounts.ts'
import { addRuntimePaths } from './policy.ts'

// The sandbox ends with its main process. This one is out of the way of an agent's `pkill sleep`, and obeys SIGTERM.
const HOLD = ['bash', '-c', 'exec -a sandkeeper-hold tail -f /dev/null']

/** OpenShell waits 1,800 s for an image, and 300 s for the start. We wait longer, to get its reason. */
const CREATE_TIMEOUT_MS = 1_800_000 + 330_000

/**
 * OpenShell has no dry run. So a check is the real request with a GPU count that no host has. The Docker and Podman
 * drivers reject that after all other checks, and before the gateway stores anything. Only that rejection passes.
 */
const IMPOSSIBLE_GPU_COUNT = 65_535
const NO_CDI = /require Docker CDI support/
const TOO_FEW_GPUS = /no NVIDIA CDI GPU|resolved only to nvidia\.com|GPUs, but (?:no|only (\d+)) selectable/

export function createSandboxCalls(
  cli: Cli,
  getCapabilities: Runtime['capabilities'],
): Pick<Runtime, 'create' | 'checkCreate'> {
  function sendRequest(request: CreateRequest, capabilities: Capabilities): AsyncResult<void> {
    const { driver = 'docker' } = capabilities
    const driverConfig = request.mounts ? withMounts(request, driver) : request.driverConfig
    const policy = addRuntimePaths(request, capabilities)
    return withScratchFile('policy.yaml', JSON.stringify(policy), (file) =>
      // `--from` would take an image's name for a directory, if the working directory had one of that name.
      cli.call(buildArguments({ ...request, driverConfig }, file), {
        timeoutMs: CREATE_TIMEOUT_MS,
        cwd: dirname(file),
      }),
    ).map(nothing)
  }

  function explainRefusal(error: Problem, { image, mounts }: CreateRequest, capabilities: Capabilities): Problem {
    if (/no command specified/i.test(error.message)) return describeMissingCommand(image)
    return mounts && MOUNTS_REFUSED.test(error.message)
      ? problem('mounts.refused', error.message, permitMounts(capabilities))
      : error
  }

  return {
    create: (request) =>
      getCapabilities().andThen((capabilities) =>
        sendRequest(request, capabilities).mapErr((error) => explainRefusal(error, request, capabilities)),
      ),

    checkCreate: (request) =>
      safeTry(async function* () {
        const capabilities = yield* getCapabilities()
        // Another driver may accept any GPU count, and create the sandbox.
        if (!capabilities.driver) return ok()
        const { cdi_devices: devices, ...driverSettings } = getDriverSettings(request.driverConfig, capabilities.driver)
        const driverConfig = devices
          ? { ...request.driverConfig, [capabilities.driver]: driverSettings }
          : request.driverConfig
        const resources = { ...request.resources, gpu: IMPOSSIBLE_GPU_COUNT }
        const result = await sendRequest({ ...request, driverConfig, resources }, capabilities)
        if (result.isOk()) return err(describeAcceptedCheck(request.name))

        const { message } = result.error
        const shortage = TOO_FEW_GPUS.exec(message)
        if (!shortage && !NO_CDI.test(message)) return err(explainRefusal(result.error, request, capabilities))
        const { gpu: requestedCount = 0 } = request.resources
        const availableCount = Number(shortage?.[1] ?? 0)
        // The driver does not count the devices that `cdi_devices` names.
        if (requestedCount <= availableCount || (devices && shortage)) return ok()
        return err(
          problem(
            'openshell.rejected',
            `resources.gpu is ${requestedCount}, but the gateway has ${availableCount} GPUs`,
            "Lower resources.gpu, or register the host's GPUs with CDI and restart the gateway.",
          ),
        )
      }),
  }
}

const describeAcceptedCheck = (name: string): Problem =>
  problem(
    'openshell.failed',
    `OpenShell created sandbox ${name} from a request that was meant only to be validated`,
    'Delete that empty sandbox, and report this with the file from "sandkeeper doctor --bundle FILE".',
  )

function buildArguments(request: CreateRequest, policyFile: string): string[] {
  const { name, image, providers, labels, resources, driverConfig } = request
  const option = (flag: string, value: string | number | undefined): string[] => (value ? [flag, `${value}`] : [])
  return [
    ...['sandbox', 'create', '--name', name, '--from', image, '--policy', policyFile],
    ...providers.flatMap((provider) => ['--provider', provider]),
    ...Object.entries(labels).flatMap(([key, value]) => ['--label', `${key}=${value}`]),
    ...option('--cpu', resources.cpu),
    ...option('--memory', resources.memory),
    ...option('--gpu', resources.gpu),
    ...option('--driver-config-json', driverConfig && JSON.stringify(driverConfig)),
    ...['--no-auto-providers', '--detach', '--', ...HOLD],
  ]
}
