import { mkdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { execa } from 'execa'
import { expect, onTestFinished, test } from 'vitest'
import { identify, terminate } from '../../agents/system/processes.ts'
import { canBind } from '../../controller/host/sockets.ts'
import { readIfPresent } from '../../controller/state/disk.ts'
import { mockOllama } from '../mocks/ollama.ts'
import { serve } from '../support/net.ts'
import { CLI } from '../support/project.ts'
import { GIT_AUTHOR } from '../support/repository.ts'
import { MODEL_KEY } from '../support/stage.ts'
import { until } from '../support/until.ts'

/** In place of systemd: starts the unit's command. */
const SYSTEMCTL = `#!/bin/bash
[ "$2" = restart ] || exit 0
command=$(sed -n 's/^ExecStart=//p' "\${XDG_CONFIG_HOME:-$HOME/.config}/systemd/user/sandkeeper.service")
$command >"$HOME/watcher.log" 2>&1 </dev/null &
echo $! >"$HOME/watcher.pid"
`

/** The tutorial's commands: those that lead to a chat, and those that follow. */
export function tutorialCommands() {
  const commandsIn = (text) => [...text.matchAll(/^```sh\n(.*?)\n```/gms)].flatMap(([, block]) => block.split('\n'))
  const [toChat, toGitOps] = readFileSync('docs/tutorial.md', 'utf8').split('## Publish the spec').map(commandsIn)
  return { toChat, toGitOps }
}

/** Gives a function that runs one command as the tutorial's reader would, in the folder `fleet`, and gives its output. */
export function readerOf(p) {
  p.write('bin/sandkeeper', `#!/bin/sh\nexec '${process.execPath}' '${CLI}' "$@"\n`, { mode: 0o755 })
  mkdirSync(join(p.dir, 'fleet'))
  const env = { ...p.env, ...GIT_AUTHOR, HOME: p.dir, MODEL_KEY: undefined, PATH: `${p.dir}/bin:${p.env.PATH}` }
  const options = { env, extendEnv: false, cwd: join(p.dir, 'fleet'), all: true, reject: false, stdin: 'ignore' }
  let address
  return async (written) => {
    const command = written.replace('172.18.0.1', address).replace(/ &$/, ' >~/ollama.log 2>&1 &')
    const { all, exitCode } = await execa('bash', ['-ec', command], { ...options, timeout: 600_000 })
    expect({ command, all, exitCode }).toMatchObject({ exitCode: 0 })
    address ??= /OLLAMA_HOST=([\d.]+):/.exec(all)?.[1]
    const answers = () => fetch(`http://${address}:11434/api/tags`).then(Boolean, () => false)
    if (command.endsWith('&')) await until(answers, 30_000)
    return all
  }
}

export const endAfterTest = (pidFile) =>
  onTestFinished(async () => {
    const started = identify(Number(readIfPresent(pidFile)))
    if (started) await terminate([started])
  })

/** An `ollama` program whose `serve` starts a mock at OLLAMA_HOST, and whose `pull` gives it a model. */
async function installMockOllama(p, { model }) {
  const servers = new Map()
  const control = await serve(async ({ body }) => {
    const [at, verb, name] = body.split(' ')
    const [address, port] = at.split(':')
    const chat = `http://127.0.0.1:${model.port}/v1/chat/completions`
    if (verb === 'serve') servers.set(at, await mockOllama({ address, port: Number(port), chat, key: MODEL_KEY }))
    else servers.get(at).pulled.push(name)
    return [200, {}]
  })
  onTestFinished(() => Promise.all([control, ...servers.values()].map(({ close }) => close())))
  const script = `#!/bin/sh\nexec curl -fsS --noproxy '*' -d "$OLLAMA_HOST $*" http://127.0.0.1:${control.port}\n`
  p.write('bin/ollama', script, { mode: 0o755 })
}

export function tutorialScenario(stage) {
  test("the tutorial's commands lead to a chat, and to a Hermes that follows its repository", async ({ skip }) => {
    if (!(await canBind(11434))) skip("Ollama's port is in use")
    const p = stage.testProject()
    const run = readerOf(p)
    await installMockOllama(p, stage)
    p.write('bin/systemctl', SYSTEMCTL, { mode: 0o755 })
    endAfterTest(join(p.dir, 'watcher.pid'))

    const { toChat, toGitOps } = tutorialCommands()
    expect(toChat.length).toBeLessThanOrEqual(5)
    const said = []
    for (const command of [...toChat, ...toGitOps]) said.push(await run(command))
    // `init` names the two commands that follow it, apart from their address.
    for (const command of toChat.slice(1, 3)) expect(said[0]).toContain(command.replace(/^.*:11434| &$/g, ''))
    expect([said[toChat.length - 1], said.at(-1)]).toEqual(['mock answer', 'mock answer'])
    expect(stage.model.requests.some(({ body }) => body.includes('lighthouse keeper'))).toBe(true)
  })
}
