import { expect } from 'vitest'

/** `test:fast` takes a sample of the effects. */
export const STRIDE = Number(process.env.SANDKEEPER_CRASH_STRIDE ?? 1)

/** Runs `act` on a fresh host with a crash before and after each of its effects in turn, then lets `check` finish. */
export async function atEveryCrash(setUp, act, check) {
  let crashes = 0
  for (let target = 0; ; target += STRIDE) {
    for (const fate of ['crash-before', 'crash-after']) {
      const host = await setUp()
      let count = 0
      host.model.fate = (call, isEffect) =>
        isEffect && call !== 'disk.append' && count++ === target ? fate : undefined
      if ((await act(host)) !== 'crashed') return expect(crashes * STRIDE).toBeGreaterThan(20)
      crashes++
      host.model.fate = () => undefined
      await check(host)
      expect(host.model.violations, `${fate} of effect ${target}`).toEqual([])
    }
  }
}
