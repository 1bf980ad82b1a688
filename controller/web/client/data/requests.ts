import { storedToken } from './token.ts'

/** The server sends a line every 3 s. */
const SILENCE_MS = 10_000
const RETRY_MS = 2000

/** The server's own answer, as opposed to none. */
export class Refusal extends Error {
  readonly status: number

  constructor(status: number, message: string) {
    super(message)
    this.status = status
  }
}

export const messageOf = (error: unknown): string =>
  error instanceof Refusal ? error.message : 'the server does not answer'

export async function request(path: string, signal: AbortSignal): Promise<Response> {
  const token = storedToken()
  if (token && /[^ -~]/.test(token)) throw new Refusal(401, 'a token has only ASCII characters')
  const response = await fetch(`/api/${path}`, { signal, headers: token ? { authorization: `Bearer ${token}` } : {} })
  if (!response.ok) throw new Refusal(response.status, (await response.text()).trim())
  return response
}

export interface Follower<Message> {
  /** `isFirst`: of this connection, so that it replaces all that came before. */
  heard(message: Message, isFirst: boolean): void
  /** The stream has ended, with this error or none. It is opened again shortly. */
  ended(error?: unknown): void
}

async function readLines(path: string, signal: AbortSignal, each: (line: string) => void): Promise<void> {
  const silent = new AbortController()
  const watchdog = (): number => window.setTimeout(() => silent.abort(), SILENCE_MS)
  let timer = watchdog()
  try {
    const { body } = await request(path, AbortSignal.any([signal, silent.signal]))
    const reader = body?.pipeThrough(new TextDecoderStream()).getReader()
    let rest = ''
    for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
      clearTimeout(timer)
      timer = watchdog()
      const lines = (rest + chunk.value).split('\n')
      rest = lines.pop() ?? ''
      lines.filter(Boolean).forEach(each)
    }
  } finally {
    clearTimeout(timer)
  }
}

export const pause = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms))

/** Reads a stream of JSON lines, and opens it again whenever it ends, until the signal aborts. */
export async function follow<Message>(path: string, signal: AbortSignal, follower: Follower<Message>): Promise<void> {
  while (!signal.aborted) {
    let count = 0
    const error = await readLines(path, signal, (line) =>
      follower.heard(JSON.parse(line) as Message, count++ === 0),
    ).catch((why: unknown) => why)
    if (signal.aborted) return
    follower.ended(error)
    await pause(RETRY_MS)
  }
}
