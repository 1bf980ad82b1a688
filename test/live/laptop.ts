import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { execa } from 'execa'
import { expect, onTestFinished } from 'vitest'
import { until } from '../support/until.ts'

const SSHD = '/usr/sbin/sshd'
const PORT = 2222

/**
 * Another machine: a network namespace whose only way to this one is ssh, to a real sshd on loopback.
 * `start` leaves a command running there, and `run` gives what one prints.
 */
async function startLaptop(p) {
  const at = (name) => join(p.dir, 'laptop', name)
  const lines = (name, ...all) => p.write(`laptop/${name}`, `${all.join('\n')}\n`, { mode: 0o700 })
  const children = []
  onTestFinished(() => Promise.all(children.map(({ child, exited }) => (child.kill(), exited))))
  const launch = (file, ...args) => {
    const child = spawn(file, args, { stdio: ['ignore', 'ignore', 'inherit'] })
    children.push({ child, exited: once(child, 'exit') })
    return child
  }

  lines(
    'sshd_config',
    `ListenAddress 127.0.0.1:${PORT}`,
    `HostKey ${at('host')}`,
    `AuthorizedKeysFile ${at('user.pub')}`,
    'PasswordAuthentication no',
    'StrictModes no',
    'PidFile none',
    'LogLevel ERROR',
  )
  for (const key of ['host', 'user']) await execa('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', at(key)])
  mkdirSync('/run/sshd', { recursive: true })
  launch(SSHD, '-D', '-e', '-f', at('sshd_config'))
  await until(async () => (await execa('ss', ['-Hltn', `sport = :${PORT}`])).stdout)

  lines('link.cjs', `process.stdin.pipe(require('node:net').connect(${PORT}, '127.0.0.1')).pipe(process.stdout)`)
  lines('known_hosts', `lab ${readFileSync(at('host.pub'), 'utf8')}`)
  lines(
    'ssh_config',
    `ProxyCommand nsenter --net=/proc/${process.pid}/ns/net ${process.execPath} ${at('link.cjs')}`,
    `IdentityFile ${at('user')}`,
    `UserKnownHostsFile ${at('known_hosts')}`,
    'HostKeyAlias lab',
    'BatchMode yes',
    // With this, a forward that named no address of its own would be open to the laptop's network.
    'GatewayPorts yes',
  )
  lines('ssh', '#!/bin/sh', `exec /usr/bin/ssh -F ${at('ssh_config')} "$@"`)

  const { pid } = launch('unshare', '--net', 'sh', '-c', `ip link set lo up && touch ${at('up')} && exec sleep 600`)
  await until(() => existsSync(at('up')))
  const inside = (command) => [`--net=/proc/${pid}/ns/net`, 'sh', '-c', `PATH=${at('')}:$PATH; exec ${command}`]
  return {
    start: (command) => void launch('nsenter', ...inside(command)),
    run: async (command) => (await execa('nsenter', inside(command), { reject: false })).stdout,
  }
}

/** Runs on another machine the command that `status` prints, and uses Hermes's dashboard there as a browser does. */
export async function expectDashboardFromLaptop(p, name) {
  const [, url, command] = /open (\S+)\n +(ssh .*)/.exec((await p.run('status', name)).stdout)
  const laptop = await startLaptop(p)
  const curl = (words) => laptop.run(`curl -s --noproxy '*' --max-time 20 ${words}`)
  expect(await curl(`${url}/api/status`)).toBe('')

  laptop.start(command)
  expect(JSON.parse(await until(() => curl(`${url}/api/status`), 30_000))).toHaveProperty('version')
  expect((await laptop.run('ss -Hltn')).split('\n').map((row) => row.split(/\s+/)[3])).toEqual([new URL(url).host])

  const [, token] = /SESSION_TOKEN__="([^"]+)"/.exec(await curl(url))
  const statusOf = (words) => curl(`-o /dev/null -w '%{http_code}' -H 'Origin: ${url}' ${words}`)
  expect(await statusOf(`-H 'Authorization: Bearer ${token}' ${url}/api/sessions`)).toBe('200')
  const upgrade = [
    'Connection: Upgrade',
    'Upgrade: websocket',
    'Sec-WebSocket-Version: 13',
    `Sec-WebSocket-Key: ${btoa('sixteen bytes ok')}`,
  ]
  const headers = upgrade.map((header) => `-H '${header}'`).join(' ')
  expect(await statusOf(`--max-time 3 ${headers} '${url}/api/events?token=${token}&channel=test'`)).toBe('101')
}
