import { useCallback, useEffect, useState } from 'preact/hooks'
import { messageOf, pause, request } from './requests.ts'

/** Runs `work` while the tab is shown. A hidden one then holds no connection, and reads no log. */
export function useWhileVisible(work: (signal: AbortSignal) => Promise<void>): void {
  const [isHidden, setHidden] = useState(document.hidden)
  useEffect(() => {
    const changed = (): void => setHidden(document.hidden)
    document.addEventListener('visibilitychange', changed)
    return () => document.removeEventListener('visibilitychange', changed)
  }, [])
  useEffect(() => {
    const stop = new AbortController()
    if (!isHidden) void work(stop.signal)
    return () => stop.abort()
  }, [isHidden, work])
}

export interface Polled<T> {
  data?: T
  error?: string
}

/** Asks again after each pause, and at once when `revision` changes. */
export function usePolled<T>(path: string, pauseMs: number, revision?: unknown): Polled<T> {
  const [state, setState] = useState<Polled<T>>({})
  useWhileVisible(
    useCallback(
      async (signal) => {
        void revision
        while (!signal.aborted) {
          try {
            setState({ data: (await (await request(path, signal)).json()) as T })
          } catch (error) {
            if (!signal.aborted) setState(({ data }) => ({ data, error: messageOf(error) }))
          }
          await pause(pauseMs)
        }
      },
      [path, pauseMs, revision],
    ),
  )
  return state
}
