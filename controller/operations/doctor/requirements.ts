// What a gateway's release requires of its host and of the specs, and whether sandkeeper was tested with it.
import { readFile } from 'node:fs/promises'
import { release } from 'node:os'
import coerce from 'semver/functions/coerce.js'
import gt from 'semver/functions/gt.js'
import gte from 'semver/functions/gte.js'
import type { Desired, ResolvedSpec } from '../../../reconcilers/model/desired.ts'
import { problem, warning } from '../../../reconcilers/model/problem.ts'
import { describeLocation, type Location } from '../../../reconcilers/model/record.ts'
import { same } from '../../../reconcilers/model/values.ts'
import type { Dependencies } from '../../engine/dependencies.ts'
import { Cli, openShellHost } from '../../runtimes/openshell/cli.ts'
import { gatewayOf } from '../../runtimes/openshell/gateway.ts'
import { run } from '../../util/run.ts'
import { type Diagnosis, faulty, fine } from './diagnosis.ts'

/** By line of OpenShell. */
const NEWEST_TESTED: Record<string, string> = { '0.0': '0.0.116', '0.1': '0.1.15' }

/** What OpenShell 0.1 requires of each engine. `format` prints the server's version and its kernel's. */
const ENGINES: Record<string, { minimum: string; format: string }> = {
  docker: { minimum: '28', format: '{{.ServerVersion}} {{.KernelVersion}}' },
  podman: { minimum: '5', format: '{{.Version.Version}} {{.Host.Kernel}}' },
}
const LANDLOCK_ABI_3_KERNEL = '6.2'
const PATH_SUBTREE_SINCE = '0.1.10'

/** Ignores a suffix, such as a distribution's or a prerelease's. */
const parseVersion = (text: string): string => coerce(text)?.version ?? '0.0.0'
const isAtLeast = (version: string, minimum: string): boolean => gte(parseVersion(version), parseVersion(minimum))

/** Returns nothing for a gateway or an engine that does not answer, which `checkPlace` reports. */
export async function checkRequirements(
  deps: Dependencies,
  place: Location,
  resolvedSpecs: ResolvedSpec[],
  env: NodeJS.ProcessEnv,
): Promise<Diagnosis[]> {
  const gateway = await gatewayOf(new Cli(openShellHost(env), place), place).unwrapOr(undefined)
  if (!gateway?.version) return []
  const { version, dialect, drivers } = gateway
  const where = describeLocation(place)
  const untested = checkTestedVersion(where, version, dialect.line)
  if (dialect.line === '0.0') return untested

  const managed = resolvedSpecs.map(({ desired }) => desired).filter((each) => same(each.place, place) && !each.adopt)
  const engine = await deps.runtime(place).engine().unwrapOr(undefined)
  return [
    ...untested,
    ...(engine ? await checkEngine(engine.program, env) : []),
    ...(dialect.traits.placesCredentials ? checkPathCredentials(where, version, managed) : []),
    ...(drivers.includes('vm') ? [checkWorkspaceMode(where, managed)] : []),
  ]
}

function checkTestedVersion(where: string, version: string, line: string): Diagnosis[] {
  const newest = NEWEST_TESTED[line]
  if (!newest || !gt(parseVersion(version), newest)) return []
  const message = `${where} is version ${version}, and ${newest} is the newest ${line} release that sandkeeper was tested with`
  return [faulty('gateway-version', warning('', message, 'Test it with: sandkeeper doctor --self-test'))]
}

async function checkEngine(program: string, env: NodeJS.ProcessEnv): Promise<Diagnosis[]> {
  const required = ENGINES[program]
  const info = required && (await run(program, ['info', '--format', required.format], { env }).unwrapOr(undefined))
  if (!required || info?.exitCode !== 0) return []
  const [version = '', kernel = ''] = info.stdout.trim().split(' ')
  const message = `${program} is version ${version}, and OpenShell 0.1 requires ${required.minimum} or later`
  // A virtual machine, such as Docker Desktop's, has a kernel of its own.
  const modules =
    kernel === release() ? await readFile('/sys/kernel/security/lsm', 'utf8').catch(() => undefined) : undefined
  return [
    isAtLeast(version, required.minimum)
      ? fine('engine-version', message)
      : faulty('engine-version', problem('', message, `Upgrade ${program}: every create fails on this version.`)),
    checkLandlock(kernel, modules),
  ]
}

/** `securityModules` is the content of /sys/kernel/security/lsm, where that can be read. */
export function checkLandlock(kernel: string, securityModules: string | undefined): Diagnosis {
  const requirement = `OpenShell 0.1 requires Landlock ABI 3, which Linux has from ${LANDLOCK_ABI_3_KERNEL}`
  if (securityModules !== undefined && !securityModules.trim().split(',').includes('landlock')) {
    const next = 'Add landlock to the lsm= parameter of the kernel, and reboot.'
    return faulty('landlock', problem('', `Landlock is disabled in kernel ${kernel}; ${requirement}`, next))
  }
  const message = `the engine's kernel is ${kernel}; ${requirement}`
  const next = 'Upgrade the kernel. To see whether it has a backport, run: sandkeeper doctor --self-test'
  return isAtLeast(kernel, LANDLOCK_ABI_3_KERNEL)
    ? fine('landlock', message)
    : faulty('landlock', warning('', message, next))
}

function checkPathCredentials(where: string, version: string, managed: Desired[]): Diagnosis[] {
  if (isAtLeast(version, PATH_SUBTREE_SINCE)) return []
  const users = managed.filter(({ credentials }) => credentials.some(({ placement }) => placement?.in === 'path'))
  const message = `${where} is version ${version}, and a credential in a URL's path, such as Telegram's, requires path_subtree from ${PATH_SUBTREE_SINCE}`
  const next = `Upgrade the gateway to ${PATH_SUBTREE_SINCE} or later.`
  const names = users.map(({ name }) => name).join(', ')
  return [faulty('path-credentials', names ? problem('', `${message}: ${names}`, next) : warning('', message, next))]
}

/** The gateway pulls the image, so its files cannot be read from here. */
function checkWorkspaceMode(where: string, managed: Desired[]): Diagnosis {
  const message = `${where} has the VM driver, which refuses an image whose /sandbox is writable by its group or by others`
  const custom = managed.filter(({ image, shape }) => shape.layout || shape.image === (image.layer?.base ?? image.tag))
  if (custom.length === 0) return fine('workspace-mode', message)
  const next = `Check that /sandbox has mode 755 or 700 in the images of: ${custom.map(({ name }) => name).join(', ')}`
  return faulty('workspace-mode', warning('', message, next))
}
