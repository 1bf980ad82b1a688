import { setTimeout as sleep } from 'node:timers/promises'

/** Polls until `check` gives something truthy, and returns that. The deadline only guards against a hang. */
export async function until(check, deadlineMs = 60_000, everyMs = 100) {
  const end = Date.now() + deadlineMs
  for (;;) {
    const value = await check()
    if (value) return value
    if (Date.now() > end) throw new Error(`Still not true after ${deadlineMs} ms: ${check}`)
    await sleep(everyMs)
  }
}
