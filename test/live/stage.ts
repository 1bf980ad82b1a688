import { findContainer, useStage } from '../support/stage.ts'
import { LIVE_LINE, startLab } from './lab.ts'

export const useLiveStage = () =>
  useStage(async () => {
    const lab = await startLab()
    const containerOf = (name) => findContainer(lab.engine, name)
    const asRoot = async (name, script, options?) =>
      lab.engine(['exec', '-u', '0', await containerOf(name), 'sh', '-c', script], options)
    return {
      ...lab,
      live: true,
      line: LIVE_LINE,
      root: LIVE_LINE === '0.0',
      // Every address of the lab's own network namespace, since containers come in over its bridge.
      listen: { address: '0.0.0.0' },
      hermesPorts: { api: 8642, dashboard: 18789 },
      echoPort: 18600,
      containerOf,
      async addRemoteGateway(name) {
        await lab.startGateway(name, { remote: true })
        await lab.run('openshell', ['gateway', 'select', 'lab'])
      },
      /** A sandbox as a person would make it, with the echo agent as its main process. */
      async handMade(name, port) {
        await lab.engine(['build', '-t', 'plain:1', 'dist/agents/echo'])
        const agent = `mkdir -p .echo && ECHO_PORT=${port} ECHO_NAME=${name} exec sandkeeper-echo.cjs`
        const create = ['sandbox', 'create', '--name', name, '--from', 'plain:1', '--no-auto-providers', '--detach']
        await lab.run('openshell', ['-g', 'lab', ...create, '--', 'sh', '-c', agent])
      },
      startAsRoot: async (name, script) =>
        lab.engine(['exec', '-d', '-u', '0', await containerOf(name), 'sh', '-c', script]),
      async restartGateway() {
        await lab.end('lab')
        await lab.startGateway('lab')
      },
      async restartEngine() {
        await lab.end('engine')
        await lab.startEngine()
      },
      asRoot,
      /** Whether a file that a sandbox can write, or the environment of one of its processes, holds the text. */
      async holds(name, text) {
        const files = await asRoot(name, `grep -rqsF -D skip '${text}' /sandbox /tmp /run /var /etc`, { reject: false })
        const { stdout: first } = await lab.engine(['inspect', '--format', '{{.State.Pid}}', await containerOf(name)])
        const pids = (await lab.run('pgrep', ['--ns', first, '--nslist', 'pid'])).stdout.split('\n')
        const environments = pids.map((pid) => `/proc/${pid}/environ`)
        return !files.failed || !(await lab.run('grep', ['-qsF', text, ...environments], { reject: false })).failed
      },
      async processes(name, words) {
        const rows = (await asRoot(name, 'ps -ww -eo pid=,uid=,args=')).stdout
          .split('\n')
          .filter((row) => row.includes(words))
        return rows.map((row) => row.trim().split(/\s+/).map(Number)).map(([pid, uid]) => ({ pid, uid }))
      },
    }
  })
