import { connect } from 'node:net'
import { errorCode } from '../shared/errors.ts'

export const PROBE_TIMEOUT_MS = 3000

const MAX_ANSWER = 4096

interface Probed {
  /** Empty if there was no response. */
  status: string
  text: string
  refused: boolean
}

/**
 * One GET, without a credential and past any proxy that the environment names. It ends once it has `enough`.
 * It uses a bare socket, which spares every helper call the loading of node:http.
 */
export function probe(
  host: string,
  port: number,
  path: string,
  enough: (text: string) => unknown,
  timeoutMs = PROBE_TIMEOUT_MS,
): Promise<Probed> {
  return new Promise((resolve) => {
    const socket = connect(port, host)
    const deadline = setTimeout(() => socket.destroy(), timeoutMs)
    let text = ''
    let refused = false
    socket.write(`GET ${path} HTTP/1.1\r\nHost: ${host}:${port}\r\nConnection: close\r\n\r\n`)
    socket.on('data', (chunk) => {
      text += chunk.toString('latin1', 0, MAX_ANSWER)
      if (enough(text) || text.length >= MAX_ANSWER) socket.destroy()
    })
    socket
      .on('error', (error) => (refused = errorCode(error) === 'ECONNREFUSED'))
      .on('close', () => {
        clearTimeout(deadline)
        resolve({ status: statusIn(text), text, refused })
      })
  })
}

/** Skips interim responses, such as 103. */
export const statusIn = (text: string): string => /(?:^|\n\r?\n)HTTP\/1\.\d ([2-5]\d\d)\s/.exec(text)?.[1] ?? ''
export const isGood = (status: string): boolean => status.startsWith('2')

/** If `guarded`, a 401 is an answer. */
export async function answers(host: string, port: number, path: string, guarded = false): Promise<boolean> {
  const { status } = await probe(host, port, path, statusIn)
  return isGood(status) || (guarded && status === '401')
}
