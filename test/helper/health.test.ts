import { once } from 'node:events'
import { createServer } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, onTestFinished, test } from 'vitest'
import { answers } from '../../agents/system/http-probe.ts'

/** It sends the pieces one by one, and then leaves the connection open. */
async function sending(pieces) {
  const server = createServer(async (socket) => {
    socket.on('error', () => {}).resume()
    for (const piece of pieces) await sleep(5).then(() => socket.write(piece))
  }).listen(0, '127.0.0.1')
  onTestFinished(() => void server.close())
  await once(server, 'listening')
  return server.address().port
}

test.each([
  ['204 without a body', ['HTTP/1.0 204 No Content\r\n\r\n'], true, true],
  ['a status line in pieces', ['HTTP/1', '.1 2', '00 OK\r\n'], true, true],
  ['200 after an interim answer', ['HTTP/1.1 103 Early Hints\r\nlink: <x>\r\n\r\n', 'HTTP/1.1 200 OK\r\n'], true, true],
  ['401', ['HTTP/1.1 401 Unauthorized\r\n\r\n'], false, true],
  ['a redirect', ['HTTP/1.1 302 Found\r\n\r\n'], false, false],
  ['503 with a body that reads like 200', ['HTTP/1.1 503 Busy\r\n\r\nHTTP/1.1 200 OK\r\n'], false, false],
  ['a status of four digits, in pieces', ['HTTP/1.1 200', '0 OK\r\n'], false, false],
  ['another protocol, at length', ['SSH-2.0'.repeat(1000)], false, false],
  ['silence', [], false, false],
])('a probe that gets %s', async (_, pieces, plain, guarded) => {
  const port = await sending(pieces)
  const verdicts = await Promise.all([false, true].map((each) => answers('127.0.0.1', port, '/health', each)))
  expect(verdicts).toEqual([plain, guarded])
})
