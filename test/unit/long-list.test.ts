import { err, ok, ResultAsync } from 'neverthrow'
import { expect, test } from 'vitest'
import { longList } from '../../controller/runtimes/openshell/long-list.ts'

const turn = () => new Promise(setImmediate)
const items = (length, word) => ok(Array(length).fill(word))

/** `readings` holds, for each one that has begun, the function that ends it. */
async function listOf(length) {
  const readings = []
  const list = longList(() => new ResultAsync(new Promise((resolve) => readings.push(resolve))))
  const first = list.read()
  readings.pop()(items(length, 'first'))
  await first
  return { list, readings }
}

test('a list of one page is read at once, for each who asks', async () => {
  const { list, readings } = await listOf(99)
  void [list.read(), list.read()]
  expect([list.isLong(), readings.length]).toEqual([false, 2])
})

test.each([items(100, 'early'), err('down')])(
  'all who ask while a long list is read share the next reading, however that one ends (%#)',
  async (ending) => {
    const { list, readings } = await listOf(100)
    const early = list.read()
    await turn()
    const late = [list.read(), list.read(), list.read()]
    await turn()
    expect(readings).toHaveLength(1)
    readings[0](ending)
    expect(await early).toEqual(ending)
    await turn()
    readings[1](items(100, 'late'))
    expect([await Promise.all(late), readings.length]).toEqual([late.map(() => items(100, 'late')), 2])
  },
)
