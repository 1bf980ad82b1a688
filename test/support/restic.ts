import { once } from 'node:events'
import * as fs from 'node:fs'
import { createServer } from 'node:http'
import { dirname, join } from 'node:path'
import { buffer } from 'node:stream/consumers'
import { execa } from 'execa'
import { onTestFinished } from 'vitest'
import { isOnPath } from '../../agents/system/programs.ts'

export const hasRestic = isOnPath('restic')

/** Runs the real restic on a repository. */
export const resticOn =
  (repository, password) =>
  (args, options = {}) =>
    execa('restic', ['--no-cache', ...args], {
      env: { RESTIC_REPOSITORY: repository, RESTIC_PASSWORD: password },
      ...options,
    })

/** A server of restic's REST protocol over a folder. `fault` is `silent` or `full`; `silentAbout` matches the URLs that get no answer. */
export async function restServer(folder) {
  const self = { url: '', fault: undefined, silentAbout: undefined, unanswered: 0 }
  const server = createServer(async (request, response) => {
    const path = join(folder, new URL(request.url, 'http://localhost').pathname)
    const body = await buffer(request).catch(() => undefined)
    if (self.fault === 'silent' || self.silentAbout?.test(request.url) || !body) return void self.unanswered++
    if (request.method === 'POST' && self.fault === 'full') return response.writeHead(507).end()
    if (request.method === 'POST') {
      fs.mkdirSync(path.endsWith('/') ? path : dirname(path), { recursive: true })
      if (!path.endsWith('/')) fs.writeFileSync(path, body)
      return response.end()
    }
    if (path.endsWith('/')) {
      const names = fs.existsSync(path) ? fs.readdirSync(path) : []
      response.setHeader('content-type', 'application/vnd.x.restic.rest.v2')
      return response.end(JSON.stringify(names.map((name) => ({ name, size: fs.statSync(join(path, name)).size }))))
    }
    if (!fs.existsSync(path)) return response.writeHead(404).end()
    if (request.method === 'DELETE') return (fs.rmSync(path), response.end())
    const [, first = 0, last] = /(\d+)-(\d*)/.exec(request.headers.range ?? '') ?? []
    const content = fs.readFileSync(path).subarray(Number(first), last ? Number(last) + 1 : undefined)
    response.writeHead(200, { 'content-length': content.length }).end(content)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close().closeAllConnections())
  self.url = `rest:http://127.0.0.1:${server.address().port}/`
  return self
}
