import { existsSync, realpathSync, rmSync } from 'node:fs'
import { homedir } from 'node:os'
import { join, resolve } from 'node:path'
import { err, ok, type Result, safeTry } from 'neverthrow'
import { isError, problem, type Problem, warning } from '../../../reconcilers/model/problem.ts'
import { secretsIn, variablesIn } from '../../../reconcilers/spec/references.ts'
import { unique } from '../../../reconcilers/model/values.ts'
import { tryAsync } from '../../util/result.ts'
import { lingering } from '../../host/lingering.ts'
import { run } from '../../util/run.ts'
import type { Specs } from '../../sources/specs/load.ts'
import { readIfPresent, writeAtomically } from '../../state/disk.ts'
import { checkDurations } from '../../watch/durations.ts'
import { pathsOf, remoteOf, type SourceOptions, specSource } from '../../sources/spec-source.ts'
import { TOKEN_VARIABLE, tokenIn } from '../../web/access.ts'
import { UNIT, unitText, withheld } from '../unit.ts'
import type { Globals, Handler } from '../verb.ts'

interface Options extends SourceOptions {
  poll?: string
  listen?: string | true
  prune?: boolean
  resync?: string
}

const configHome = (): string => process.env.XDG_CONFIG_HOME || join(homedir(), '.config')
const unitFile = (): string => join(configHome(), 'systemd', 'user', UNIT)
const environmentFile = (): string => join(configHome(), 'sandkeeper', 'env')

function unitFor(args: string[], options: Options & Globals): Result<string, Problem> {
  const { stateDir, listen, prune, resync, poll, host, git } = options
  const flags = (values: Record<string, string | undefined>): string[] =>
    Object.entries(values).flatMap(([flag, value]) => (value ? `--${flag}=${value}` : []))
  const specs =
    git === undefined
      ? ok(['--', ...pathsOf(args).map((path) => resolve(path))])
      : remoteOf(args, options).map(({ url, ref, path, allow, allowedSigners }) =>
          flags({ git: url, ref, path, poll, allow: allow.join(), 'allowed-signers': allowedSigners }),
        )
  return checkDurations(options)
    .andThen(() => specs)
    .map((source) => {
      const command = [
        ...[process.execPath, realpathSync(process.argv[1] ?? ''), 'reconcile', '--watch', '--state-dir', stateDir],
        ...(listen ? [listen === true ? '--listen' : `--listen=${listen}`] : []),
        ...flags({ resync, host }),
        ...(prune ? ['--prune'] : []),
        ...source,
      ]
      return unitText(command, process.env, environmentFile())
    })
}

export const printService: Handler<Options> = (args, options) =>
  unitFor(args, options).asyncMap(async (unit) => ({
    json: { unit },
    text: unit.trimEnd(),
    problems: lackingProxies(),
  }))

export const installService: Handler<Options> = (args, options) =>
  safeTry(async function* () {
    if (process.platform !== 'linux')
      return err(problem('service.unsupported', 'a service needs systemd', 'Run "reconcile --watch" under launchd.'))
    const unit = yield* unitFor(args, options)
    const specs = await (yield* specSource(
      { stateDir: options.stateDir, env: process.env },
      { ...options, paths: args },
      { writes: false },
    )).load()
    const faults = [...specs.sourceProblems, ...specs.problems]
    if (faults.some(isError)) return ok({ problems: faults })
    const file = unitFile()
    yield* tryAsync('service.failed', `could not write ${file}`, () => writeAtomically(file, unit))
    const trouble = await systemctl(['daemon-reload'], ['enable', UNIT], ['restart', UNIT])
    const problems = [
      ...trouble,
      ...lackingSecrets(specs),
      ...lackingToken(options),
      ...lackingProxies(),
      ...lingering(),
    ]
    return ok({ json: { file }, text: `Wrote ${file}${trouble.length > 0 ? '' : ', and started it'}.`, problems })
  })

export const uninstallService: Handler = () =>
  safeTry(async function* () {
    const file = unitFile()
    if (!existsSync(file)) return ok({ text: 'No service is installed.' })
    const problems = await systemctl(['disable', '--now', UNIT])
    yield* tryAsync('service.failed', `could not remove ${file}`, () => rmSync(file))
    if (problems.length === 0) await systemctl(['daemon-reload'])
    return ok({ json: { file }, text: `Removed ${file}. Agents and forwards keep running.`, problems })
  })

async function systemctl(...calls: string[][]): Promise<Problem[]> {
  for (const [index, args] of calls.entries()) {
    const ran = await run('systemctl', ['--user', ...args], { timeoutMs: 120_000 })
    if (ran.isOk() && ran.value.exitCode === 0) continue
    const next = `In a login session, run: ${calls
      .slice(index)
      .map((each) => `systemctl --user ${each.join(' ')}`)
      .join(' && ')}`
    return [
      warning(
        'service.systemctl',
        `systemctl failed: ${ran.isOk() ? ran.value.stderr.trim() : ran.error.message}`,
        next,
      ),
    ]
  }
  return []
}

const isLacking = (name: string): boolean =>
  !new RegExp(`^\\s*${name}=\\S`, 'm').test(readIfPresent(environmentFile()) ?? '')

const lackingProxies = (): Problem[] =>
  withheld(process.env)
    .filter(isLacking)
    .map((name) =>
      warning(
        'service.proxy',
        `the service will lack ${name}, since its URL holds a login`,
        `Add ${name}=... to ${environmentFile()} (mode 0600) and restart the service.`,
      ),
    )

function lackingToken({ listen }: Options): Problem[] {
  if (!listen || !tokenIn(process.env) || !isLacking(TOKEN_VARIABLE)) return []
  const next = `Add ${TOKEN_VARIABLE}=... to ${environmentFile()} (mode 0600) and restart the service.`
  return [warning('service.secret', `the service will lack the web page's token`, next)]
}

const SOPS_KEYS = ['SOPS_AGE_KEY', 'SOPS_AGE_KEY_CMD']

/** The unit holds no secret, so a variable of this shell does not reach it. */
function lackingSecrets({ sandboxes, host }: Specs): Problem[] {
  const specs = [host, ...sandboxes.map(({ spec }) => spec)]
  const usesSops = specs.some((spec) => secretsIn(spec).some(({ secret }) => 'fromSops' in secret))
  const keys = usesSops ? SOPS_KEYS.filter((name) => process.env[name]) : []
  return unique([...specs.flatMap(variablesIn).map(({ value }) => value), ...keys])
    .filter(isLacking)
    .map((name) =>
      warning(
        'service.secret',
        `the service will lack the secret ${name}`,
        `Add ${name}=... to ${environmentFile()} (mode 0600) and restart the service, or use ${keys.includes(name) ? 'SOPS_AGE_KEY_FILE' : 'fromFile'}.`,
      ),
    )
}
