import { until } from './until.ts'

/** Starts `reconcile --watch` on a project, and collects its JSON log. */
export async function startWatcher(p, ...args) {
  const child = p.spawn(['reconcile', '--watch', ...args])
  let text = ''
  child.stderr.on('data', (chunk) => (text += chunk))
  const log = () =>
    text
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line))
  await until(() => log().length > 0)
  return {
    child,
    log,
    text: () => text,
    /** The kinds of the steps that it has run on a sandbox. */
    steps: (name) => log().flatMap(({ sandbox, kind }) => (sandbox === name && kind ? kind : [])),
    get: (path) => fetch(`http://127.0.0.1:${log()[0].listen.port}${path}`),
    async pausedDuring(work) {
      child.kill('SIGSTOP')
      await work().finally(() => child.kill('SIGCONT'))
    },
    stop: () => (child.kill('SIGTERM'), child),
  }
}
