import { Writable } from 'node:stream'

const BUFFER_BYTES = 4 << 20

/**
 * A buffer in front of a child's input, whose own holds less than one chunk. The child then finds its next bytes ready,
 * and does not wait for the source to be scheduled.
 */
export function writeBehind(input: Writable): Writable {
  const buffered = new Writable({
    highWaterMark: BUFFER_BYTES,
    writev(chunks, done) {
      input.cork()
      for (const [at, { chunk }] of chunks.entries()) input.write(chunk, at === chunks.length - 1 ? done : undefined)
      input.uncork()
    },
    final: (done) => void input.end(done),
    destroy: (error, done) => (input.destroy(), done(error)),
  })
  input.once('close', () => input.writableFinished || buffered.destroy())
  return buffered
}
