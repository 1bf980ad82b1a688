// Checks of what an agent depends on. None spends a token, or passes on what a server said.
import { type ChildProcess, spawn } from 'node:child_process'
import { setTimeout as sleep } from 'node:timers/promises'
import { buildEnvironment } from '../environment.ts'
import { isPrivileged, realPath } from '../../system/paths.ts'
import { membersOf, terminate } from '../../system/processes.ts'
import type { Check, CheckResult, Requests } from '../../shared/protocol.ts'
import { errorCode, GuestError } from '../../shared/errors.ts'
import { checkChannel } from './channels.ts'
import { checkInference } from './inference.ts'
import { isAgentDenied } from './route.ts'
import { DENIED, type ProbeResult, verdict } from './verdict.ts'

const MAX_OUTPUT = 1 << 14
/** How long a command's last output may take to arrive. A child that it left behind can hold the pipes open. */
const DRAIN_MS = 200

const AGENT_DENIED = verdict(
  'functional',
  'PolicyDenied',
  'the network policy does not admit the program that runs the agent',
)

export function runChecks(request: Requests['checks']): Promise<CheckResult[]> {
  const { checks, environment, port, withOutput, admittedBinaries } = request
  if (isPrivileged()) throw new GuestError('agent.root', 'exec runs as root, and root never probes')
  const env = buildEnvironment(environment, port)
  const run = (check: Check): Promise<ProbeResult> => {
    if (check.kind === 'command') return runCommand(check, env, realPath(environment.home), withOutput)
    const binaries = admittedBinaries?.[check.name]
    if (binaries && isAgentDenied(binaries)) return Promise.resolve(AGENT_DENIED)
    const asked = check.kind === 'inference' ? checkInference(check, env) : checkChannel(check, env)
    // A runtime that has no proxy denies the connect itself.
    return asked.catch((error) =>
      errorCode(error) === 'EACCES' ? DENIED : verdict('transport', 'Unreachable', 'the connection failed'),
    )
  }
  return Promise.all(checks.map(async (check) => ({ name: check.name, ...(await run(check)) })))
}

function runCommand(
  { command, timeoutMs }: Check & { kind: 'command' },
  env: NodeJS.ProcessEnv,
  cwd: string,
  withOutput = false,
): Promise<ProbeResult> {
  const [program = '', ...args] = command
  return new Promise((resolve) => {
    const sink = withOutput ? 'pipe' : 'ignore'
    const child = spawn(program, args, { env, cwd, stdio: ['ignore', sink, sink], detached: true })
    const written = collect(child)
    const end = (result: ProbeResult): void => {
      clearTimeout(deadline)
      if (!withOutput || result.outcome === 'ok') resolve(result)
      else void written().then((output) => resolve({ ...result, output }))
    }
    const deadline = setTimeout(() => {
      child.removeAllListeners('exit')
      const timedOut = (): void => end(verdict('functional', 'TimedOut', `no result within ${timeoutMs / 1000} s`))
      terminate(membersOf([child.pid]), 1000).then(timedOut, timedOut)
    }, timeoutMs)
    child.on('error', () => end(verdict('functional', 'NotFound', 'the command could not be started')))
    child.on('exit', (code, signal) =>
      end(
        code === 0
          ? verdict('ok', 'Passed', 'exit status 0')
          : verdict('functional', 'Failed', signal ?? `exit status ${code}`),
      ),
    )
  })
}

/** Gives a function for the end of a child's output. Only whole lines are kept, since half a secret cannot be redacted. */
function collect(child: ChildProcess): () => Promise<string> {
  let tail = ''
  let isCut = false
  const append = (chunk: string): void => {
    isCut ||= tail.length + chunk.length > MAX_OUTPUT
    tail = (tail + chunk).slice(-MAX_OUTPUT)
  }
  for (const stream of [child.stdout, child.stderr]) stream?.setEncoding('utf8').on('data', append)
  const closed = new Promise((resolve) => child.on('close', resolve))
  return () => Promise.race([closed, sleep(DRAIN_MS)]).then(() => (isCut ? tail.replace(/^[^\n]*/, '') : tail))
}
