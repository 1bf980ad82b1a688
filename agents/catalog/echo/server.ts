#!/usr/bin/env node
// The smallest agent: it repeats what it is told, and remembers it in its home.
import { appendFileSync } from 'node:fs'
import { createServer, type IncomingMessage } from 'node:http'
import { join } from 'node:path'
import { json } from 'node:stream/consumers'

const { ECHO_PORT, ECHO_NAME, ECHO_HOME = '.', ECHO_KEY } = process.env

async function answer(request: IncomingMessage): Promise<[status: number, body: unknown]> {
  if (request.method === 'GET' && (request.url === '/health' || request.url === '/')) {
    return [200, { status: 'ok', sandbox: ECHO_NAME, pid: process.pid }]
  }
  if (request.method !== 'POST' || request.url !== '/v1/chat/completions') return failure(404, 'No such path')
  if (request.headers.authorization !== `Bearer ${ECHO_KEY}`) return failure(401, 'Wrong server key')

  const { messages, store } = (await json(request)) as { messages: { content: string }[]; store?: boolean }
  const content = messages.at(-1)?.content ?? ''
  if (store !== false) appendFileSync(join(ECHO_HOME, 'memory.jsonl'), `${JSON.stringify(content)}\n`)
  return [200, { choices: [{ index: 0, message: { role: 'assistant', content }, finish_reason: 'stop' }] }]
}

const failure = (status: number, message: string): [number, unknown] => [status, { error: { message } }]

createServer((request, response) => {
  void answer(request)
    .catch(() => failure(400, 'Expected a chat request in JSON'))
    .then(([status, body]) => {
      response.writeHead(status, { 'content-type': 'application/json' }).end(`${JSON.stringify(body)}\n`)
    })
}).listen(Number(ECHO_PORT), '127.0.0.1', () => console.log(`echo agent ${ECHO_NAME} is listening`))
