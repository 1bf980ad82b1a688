// Ages go by the server's clock, since a wall screen's own is often wrong.
import { useEffect, useState } from 'preact/hooks'

let offsetMs = 0

export const setServerTime = (now: number): void => void (offsetMs = now - Date.now())
export const serverTime = (): number => Date.now() + offsetMs

/** Renders again at this interval. */
export function useNow(everyMs = 1000): number {
  const [, setTicks] = useState(0)
  useEffect(() => {
    const timer = setInterval(() => setTicks((ticks) => ticks + 1), everyMs)
    return () => clearInterval(timer)
  }, [everyMs])
  return serverTime()
}
