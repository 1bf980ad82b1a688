// A response that stays open, with a line of JSON for each message.
import type { ServerResponse } from 'node:http'

const KEEP_ALIVE_MS = 3000
/** A reader that falls this far behind is dropped, and starts afresh when it connects again. */
const MAX_BACKLOG_BYTES = 16 << 20

export interface Stream<Message> {
  send(message: Message): void
  /** Aborts when the reader has gone. */
  signal: AbortSignal
}

export function openStream<Message>(response: ServerResponse): Stream<Message> {
  const closed = new AbortController()
  const write = (line: string): void => {
    if (response.writableLength > MAX_BACKLOG_BYTES) response.destroy()
    else if (!response.writableEnded) response.write(`${line}\n`)
  }
  // Empty lines let the page tell a quiet server from a lost one.
  const keepAlive = setInterval(() => write(''), KEEP_ALIVE_MS)
  response.on('close', () => (clearInterval(keepAlive), closed.abort()))
  response.writeHead(200, { 'content-type': 'application/x-ndjson', 'x-accel-buffering': 'no' }).flushHeaders()
  return { send: (message) => write(JSON.stringify(message)), signal: closed.signal }
}
