// The helper's stdout for a long stream. Each write wakes every process that the stream passes through, so small ones are joined.
const BATCH_BYTES = 1 << 18

export interface Output {
  /** Resolves once `data` may be overwritten. After a failure, every call rejects. */
  write: (data: Buffer) => Promise<void>
  flush: () => Promise<void>
}

export function bufferedOutput(): Output {
  const batch = Buffer.allocUnsafe(BATCH_BYTES)
  let length = 0
  let written = Promise.resolve()
  // A failed write rejects, so that modes are put back and scratch files removed.
  process.stdout.on('error', () => undefined)

  const send = (data: Buffer): Promise<void> =>
    (written = new Promise((resolve, reject) =>
      process.stdout.write(data, (error) => (error ? reject(error) : resolve())),
    ))
  const flush = async (): Promise<void> => {
    if (length > 0) await send(batch.subarray(0, length))
    length = 0
  }
  const write = async (data: Buffer): Promise<void> => {
    await written
    if (length + data.length > BATCH_BYTES) await flush()
    if (data.length > BATCH_BYTES) await send(data)
    else length += data.copy(batch, length)
  }
  return { write, flush }
}
