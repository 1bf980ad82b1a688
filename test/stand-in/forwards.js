import { spawn } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:net'
import { fail, warn } from './errors.js'
import { records } from './records.js'
import { print, procFile, signal } from './state.js'

const options = (...all) => all.flatMap((option) => ['-o', option])

/** 0.0 names the sandbox's id and a token to its proxy. 0.1 names neither, and early in that line only the token. */
export function sshArguments({ modern, since, gateway, workspace }, { id, name }) {
  const session = `--token ${randomUUID()} --gateway-name ${gateway}`
  const endpoint = "--gateway 'http://127.0.0.1:17670'"
  const named = `--sandbox ${name} --workspace ${workspace}`
  const recent = since(10) ? `${named} --handoff ${randomUUID()}` : `${endpoint} ${named} ${session}`
  return options(
    `ProxyCommand=openshell ssh-proxy ${modern ? recent : `${endpoint} --sandbox-id ${id} ${session}`}`,
    ...['StrictHostKeyChecking=no', 'UserKnownHostsFile=/dev/null', 'GlobalKnownHostsFile=/dev/null', 'LogLevel=ERROR'],
    ...(modern ? ['ControlMaster=no', 'ControlPath=none', 'ControlPersist=no'] : []),
    ...['ServerAliveInterval=15', 'ServerAliveCountMax=3'],
  )
}

/** A record's process counts only if it is an ssh for that sandbox and port, with no option that OpenShell does not know. */
function isAlive({ pid, id, port }) {
  const [program, , ...args] = procFile(pid, 'cmdline')
  const bare = args.filter((_, index) => !['-o', '-L'].includes(args[index - 1]))
  return (
    program === 'ssh' &&
    bare.pop() === 'sandbox' &&
    bare.every((word) => /^-(N$|f$|T$|tt$|o|L|v)/.test(word)) &&
    args.some((word) => word.includes(id)) &&
    args.some((word) => word.endsWith(`:${port}:127.0.0.1:${port}`))
  )
}

/** Records are shared by all gateways. 0.1 keeps those of each workspace apart. */
const fileOf = ({ modern, workspace }, name, port) =>
  `forwards/${modern && workspace !== 'default' ? `${workspace}.` : ''}${name}-${port}`

export function stopForwards(context, name, only) {
  const { state } = context
  for (const { port } of state.all('forwards')) {
    const row = state.read(fileOf(context, name, port))
    if (!row || port !== (only ?? port)) continue
    if (isAlive(row)) signal(row.pid, 'SIGTERM')
    state.remove(fileOf(context, name, port))
  }
}

const isFree = (bind, port) =>
  new Promise((resolve) => {
    const server = createServer().on('error', () => resolve(false))
    server.listen(port, bind, () => server.close(() => resolve(true)))
  })

export function forwardCommands(context) {
  const { state, settings, modern, workspace, flag, json } = context
  const { ready } = records(context)
  const rows = () => state.all('forwards').map((row) => ({ ...row, alive: isAlive(row) }))
  return {
    'forward list': () => {
      const all = rows()
      if (json) return print(all.map(({ id, bind, ...row }) => ({ ...row, bind_address: bind })))
      if (all.length === 0) return warn('No active forwards.')
      const line = ({ sandbox, bind, port, pid, alive }) =>
        `${sandbox} ${bind} ${port}     ${pid}       ${alive ? '\x1b[32mrunning' : '\x1b[31mdead'}\x1b[39m\n`
      print(`SANDBOX BIND      PORT     PID        STATUS\n${all.map(line).join('')}`)
    },

    'forward start': async (spec, name) => {
      const [bind, port] = spec.includes(':')
        ? [spec.split(':')[0], Number(spec.split(':')[1])]
        : ['127.0.0.1', Number(spec)]
      if (!(await isFree(bind, port))) {
        const holder = rows().find((row) => row.alive && row.port === port)?.sandbox
        fail(`Port ${port} is already ${holder ? `forwarded to sandbox '${holder}'` : 'in use by another process'}.`)
      }
      const sandbox = ready(name)
      const { id } = sandbox
      const args = [
        ...sshArguments(context, sandbox),
        ...(modern ? options('ForkAfterAuthentication=no') : []),
        ...['-N', ...options('ExitOnForwardFailure=yes')],
        ...(modern ? options(`SetEnv=OPENSHELL_FORWARD_SANDBOX_ID=${id}`) : []),
        ...['-L', `${bind}:${port}:127.0.0.1:${port}`, 'sandbox'],
      ]
      // Like ssh, the tunnel keeps the stderr of its caller, and a CI runner's mark.
      const env = {
        PATH: process.env.PATH,
        RUNNER_TRACKING_ID: process.env.RUNNER_TRACKING_ID,
        SANDKEEPER_GUEST_ROOT: state.rootOf(settings.broken === 'forward' ? 'nowhere' : id),
        STAND_IN_SANDBOX: id,
        STAND_IN_NODE: process.execPath,
        STAND_IN_RELAY: settings.relay,
      }
      const tunnel = spawn('ssh', args, { env, stdio: ['ignore', 'pipe', 'inherit'] })
      const [first] = await Promise.race([once(tunnel.stdout, 'data'), once(tunnel, 'exit')]).catch(() =>
        fail('No such file or directory (os error 2)'),
      )
      if (!Buffer.isBuffer(first)) fail(`ssh exited before local forward listener opened on ${bind}:${port}`)
      tunnel.stdout.destroy()
      tunnel.unref()
      state.write(fileOf(context, name, port), { workspace, sandbox: name, id, bind, port, pid: tunnel.pid })
    },

    // It stays in the foreground, and is in no list.
    'forward service': async (name) => {
      process.env.SANDKEEPER_GUEST_ROOT = state.rootOf(ready(name).id)
      process.argv.push('-L', flag('--local'))
      state.write(`services/${process.pid}`, { pid: process.pid })
      await import(settings.relay)
    },

    'forward stop': (port, name) => stopForwards(context, name, Number(port)),
  }
}
