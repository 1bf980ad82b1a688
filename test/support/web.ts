import { once } from 'node:events'
import { request } from 'node:http'
import { createInterface } from 'node:readline'
import { text } from 'node:stream/consumers'
import { onTestFinished } from 'vitest'
import { until } from './until.ts'
import { startWatcher } from './watcher.ts'

/** Starts `sandkeeper ui` for the current test. */
export async function startUi(p, address = '0') {
  const child = p.spawn(['ui', '--listen', address])
  const stop = () => (child.kill('SIGTERM'), child)
  onTestFinished(stop)
  const [line] = await Promise.race([
    once(createInterface(child.stdout), 'line'),
    child.then(({ stderr }) => [`ui has ended: ${stderr}`]),
  ])
  const { port } = new URL(line)
  return { url: `http://127.0.0.1:${port}`, port, child, stop }
}

/** Starts a watcher that serves the page for the current test. It makes no pass without a cause. */
export async function startServingWatcher(p, address = '0', ...args) {
  const watcher = await startWatcher(p, '--listen', address, '--resync', '24d', ...args)
  onTestFinished(watcher.stop)
  return { ...watcher, url: `http://127.0.0.1:${watcher.log()[0].listen.port}` }
}

/** Unlike fetch, it sends any header. */
export async function ask(url, headers = {}, method = 'GET') {
  const [response] = await once(request(url, { method, headers }).end(), 'response')
  return { status: response.statusCode, headers: response.headers, body: await text(response) }
}

/** Holds a stream open for the current test, as a page does, and gives the messages so far. */
export async function streamOf(url) {
  const sent = request(url).end()
  onTestFinished(() => void sent.destroy())
  const [response] = await once(sent, 'response')
  const messages = []
  createInterface(response)
    .on('line', (line) => line && messages.push(JSON.parse(line)))
    .on('error', () => undefined)
  return { messages, status: response.statusCode, close: () => sent.destroy() }
}

/** The fleet's stream. `row` waits until a sandbox's newest row passes the test. */
export async function fleetOf(url) {
  const { messages } = await streamOf(`${url}/api/fleet`)
  const newest = (name) => messages.flatMap(({ rows }) => rows).findLast((each) => each.name === name)
  return {
    messages,
    summary: () => messages.findLast(({ summary }) => summary)?.summary,
    row: (name, passes) => until(() => newest(name) && passes(newest(name)) && newest(name)),
  }
}

export const detailOf = async (url, name) => JSON.parse((await ask(`${url}/api/sandboxes/${name}`)).body)
export const isIn = (state) => (row) => row.state === state
