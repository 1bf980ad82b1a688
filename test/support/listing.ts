import { existsSync } from 'node:fs'

const LISTS = ['sandbox list', 'provider list', 'forward list']

/** Runs `work`, and counts its calls of the stand-in: in all, and for each list. */
export async function countingLists(os, work) {
  const earlier = existsSync(os.state.path('calls.log')) ? os.calls().length : 0
  const result = await work()
  const calls = os.calls().slice(earlier)
  // The first five words are the program, the gateway and the workspace.
  const count = (list) => calls.filter((words) => words.slice(5, 7).join(' ') === list).length
  return { result, calls: calls.length, lists: Object.fromEntries(LISTS.map((list) => [list, count(list)])) }
}
