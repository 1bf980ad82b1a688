import { mkdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { onTestFinished } from 'vitest'
import { run } from '../../controller/util/run.ts'
import { callGuest, encodeCall } from '../../controller/runtimes/guest.ts'
import { folderWith } from './folder.ts'
import { must } from './must.ts'

export const IS_ROOT = process.getuid() === 0
export const HOME = '/sandbox/home'
export const bareLayout = (home) => ({ home, runtimeFiles: [], writablePaths: [], configuration: [] })

/** The real helper, on a temporary folder as its root. */
export function helperIn(files = {}, variables = {}) {
  const root = folderWith(files)
  mkdirSync(join(root, HOME), { recursive: true })
  const env = { PATH: process.env.PATH, SANDKEEPER_GUEST_ROOT: root, ...variables }
  const call = (operation, request) =>
    must(callGuest(operation, encodeCall(operation, request), (input) => run(process.execPath, ['-'], { input, env })))
  const marker = { path: '/run/marker/port', range: [9000, 9000], port: 9000 }
  const credentials = { variables: [], salt: '' }
  const heal = { failures: 3, intervalMs: 10, startupMs: 0 }

  return {
    root,
    call,
    at: (path) => join(root, HOME, path),
    inspect: (request = {}) =>
      call('inspect', {
        home: HOME,
        marker,
        processes: [],
        heal,
        files: [],
        credentials,
        layout: bareLayout(HOME),
        ...request,
      }),
    async launch(command, more = {}) {
      await call('marker.publish', marker)
      const environment = { home: HOME, name: 'a', templates: {}, literal: {}, unset: [], aliases: {} }
      onTestFinished(() => call('stop', {}))
      await call('launch', {
        name: 'api',
        command,
        environment,
        marker,
        port: 9000,
        digest: 'd',
        providers: '',
        credentials,
        ...more,
      })
      return JSON.parse(readFileSync(join(root, 'run/sandkeeper-agent/api.launch'), 'utf8'))
    },
  }
}
