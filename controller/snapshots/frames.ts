// Reads the stream that the helper's `capture` writes.
import { Type } from 'typebox'
import type { Entries } from '../../agents/archive/entry.ts'
import { EntryHeader, Remark } from '../../agents/shared/protocol.ts'
import { readReply, type GuestStream } from '../runtimes/guest.ts'
import { conform, parseJson } from '../util/format.ts'

const MAX_LINE_BYTES = 1 << 20
const Line = Type.Union([EntryHeader, Remark])

/** Yields the entries. Throws unless the stream ends with the helper's confirmation that it is complete. */
export async function* readCapture({ frame, output }: GuestStream, onRemark: (remark: Remark) => void): Entries {
  const chunks = output[Symbol.asyncIterator]()
  let buffer: Buffer = Buffer.alloc(0)
  let unread = 0
  const next = async (): Promise<Buffer> => {
    const chunk = await chunks.next()
    if (chunk.done) throw new Error('the stream from the sandbox ended early')
    return chunk.value
  }
  const line = async (): Promise<string> => {
    while (!buffer.includes('\n')) {
      if (buffer.length > MAX_LINE_BYTES) throw new Error('the stream from the sandbox is malformed')
      buffer = Buffer.concat([buffer, await next()])
    }
    const end = buffer.indexOf('\n')
    const text = buffer.toString('utf8', 0, end)
    buffer = buffer.subarray(end + 1)
    return text
  }
  const piece = async (): Promise<Buffer> => {
    if (buffer.length === 0) buffer = await next()
    const taken = buffer.subarray(0, unread)
    buffer = buffer.subarray(taken.length)
    unread -= taken.length
    return taken
  }
  async function* body(): AsyncIterable<Buffer> {
    while (unread > 0) yield await piece()
  }

  try {
    for (let count = 0, noise = 0; noise < MAX_LINE_BYTES;) {
      const text = await line()
      // Whatever a login script prints is passed over.
      if (!text.startsWith(frame)) noise += text.length + 1
      else if (text.endsWith(frame)) {
        const reply = readReply('capture', frame, { stdout: text, stderr: '', exitCode: 0 })
        if (reply.isErr()) throw new Error(reply.error.message)
        if (reply.value.entries !== count) throw new Error('the stream from the sandbox lost entries')
        return
      } else {
        const header = parseJson(text.slice(frame.length)).andThen((data) => conform(Line, data))
        if (header.isErr()) throw new Error(`the stream from the sandbox is malformed: ${header.error}`)
        if ('is' in header.value) onRemark(header.value)
        else {
          unread = header.value.size
          yield { ...header.value, body: body() }
          while (unread > 0) await piece()
        }
        count++
        noise = 0
      }
    }
    throw new Error('the sandbox printed too much other output during the capture; check its login scripts')
  } finally {
    await chunks.return?.()
  }
}
