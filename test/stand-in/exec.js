// The ways into a sandbox: a command, and an upload.
import { spawnSync } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { existsSync, mkdirSync, openSync, readFileSync, renameSync, statSync, truncateSync } from 'node:fs'
import { basename, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { fail } from './errors.js'
import { sshArguments } from './forwards.js'
import { withMounts } from './mounts.js'
import { placeholders } from './providers.js'
import { records } from './records.js'
import { imageAtGateway } from './registry.js'
import { confined } from './state.js'

/** The library that takes over a program's connections, or undefined where there is no C compiler to build it. */
function egressLibrary(state) {
  const [library, draft] = [state.path('egress.so'), state.path(`egress.${process.pid}.so`)]
  if (existsSync(library)) return library
  const source = fileURLToPath(new URL('egress.c', import.meta.url))
  const { error, status, stderr } = spawnSync('cc', ['-shared', '-fPIC', '-o', draft, source, '-ldl', '-lpthread'])
  if (error) return undefined
  if (status !== 0) fail(`the stand-in could not compile egress.c: ${stderr}`)
  renameSync(draft, library)
  return library
}

/** 0.0 names its proxy in variables. 0.1 names none, and takes over each connection instead. */
function egress({ state, settings, modern }, id) {
  const library = modern && egressLibrary(state)
  if (library) return { LD_PRELOAD: library, STAND_IN_PROXY: `${settings.proxyPort} ${btoa(`${id}:x`)}` }
  const proxy = `http://${id}:x@127.0.0.1:${settings.proxyPort}`
  return {
    ...Object.fromEntries(['HTTP_PROXY', 'HTTPS_PROXY', 'http_proxy', 'https_proxy'].map((name) => [name, proxy])),
    NO_PROXY: '127.0.0.1,localhost',
    NODE_USE_ENV_PROXY: '1',
  }
}

export function execCommands(context) {
  const { state, settings, modern, flag, command } = context
  const { ready } = records(context)
  return {
    'sandbox exec': (name) => {
      const sandbox = ready(flag('-n') ?? flag('--name') ?? name)
      const input = readFileSync(0)
      const mebibytes = modern ? 4 : 1
      if (input.length > mebibytes << 20) fail(`piped stdin exceeds the ${mebibytes} MiB limit`)
      if (state.read(`containers/${sandbox.id}`)?.state !== 'running')
        fail('sandbox exec relay closed before the command reported an exit status')
      if (settings.broken === 'exec') return
      // OpenShell hides a process's environment from other execs. Only the helper's `environ` call reads one.
      if (atob(/"base64":"([\w+/]{32})/.exec(input)?.[1] ?? '').includes('"environ"')) fail('EACCES: permission denied')

      const root = state.rootOf(sandbox.id)
      const env = {
        PATH: `${imageAtGateway(context, sandbox.image)?.bin ?? ''}:${settings.path}`,
        HOME: join(root, 'sandbox'),
        SANDKEEPER_GUEST_ROOT: root,
        STAND_IN_SANDBOX: sandbox.id,
        STAND_IN_EXEC: randomUUID(),
        ...egress(context, sandbox.id),
        ...(settings.ca && {
          SSL_CERT_FILE: settings.ca,
          REQUESTS_CA_BUNDLE: settings.ca,
          NODE_EXTRA_CA_CERTS: settings.ca,
        }),
        ...placeholders(context, sandbox),
      }
      const login = flag('--no-login-shell') ? '' : '[ ! -f ~/.profile ] || . ~/.profile; '
      const shell = confined(context, ['/bin/sh', '-c', `${login}exec "$@"`, 'sh', ...command])
      const [program, ...args] = withMounts(state, sandbox.id, shell)
      const options = { env, cwd: env.HOME, input, stdio: ['pipe', 'inherit', 'inherit'] }
      process.exitCode = spawnSync(program, args, options).status ?? 1
      if (settings.broken === 'launch') state.endProcesses(env.STAND_IN_EXEC)
    },

    'sandbox upload': (name, file, folder) => {
      const sandbox = ready(name)
      if (!existsSync(file)) fail(`local path does not exist: ${file}`)
      const parent = join(state.rootOf(sandbox.id), folder)
      const target = join(parent, basename(file))
      mkdirSync(parent, { recursive: true })
      const args = [...sshArguments(context, sandbox), '-T', 'sandbox', 'cat >"$STAND_IN_TARGET"']
      const env = { PATH: process.env.PATH, STAND_IN_TARGET: target }
      const { error, status } = spawnSync('ssh', args, { env, stdio: [openSync(file), 'inherit', 'inherit'] })
      if (error) fail('No such file or directory (os error 2)')
      if (status !== 0) fail(`ssh tar extract exited with status exit status: ${status}`)
      if (settings.broken === 'upload') truncateSync(target, Math.floor(statSync(target).size / 2))
    },
  }
}
