// Fills the stand-in quickly. Each call of its program starts a Node, and creating a sandbox takes dozens.
import { okAsync } from 'neverthrow'
import { expect } from 'vitest'
import { callGuest, encodeCall } from '../../controller/runtimes/guest.ts'
import { run } from '../../controller/util/run.ts'
import { applyWith } from '../support/in-process.ts'

/** Creates a project's new sandboxes with the real engine, which reads the stand-in's files and starts the helper directly. */
export async function seed({ state, record }, project) {
  const { path: PATH } = state.read('settings.json')
  const results = await applyWith(
    project,
    () => ({
      list: (only) => okAsync(only ? [record(only) ?? []].flat() : state.all('gateways/lab/default/sandboxes')),
      providers: () => okAsync({}),
      attached: (name) => okAsync(record(name).attached),
      policy: (name) => okAsync(record(name).policy),
      // A tunnel of 0.0 names its sandbox, and so is known without the list.
      forwardList: () => okAsync([]),
      guest(name, operation, request) {
        const { id } = record(name)
        const root = state.rootOf(id)
        const env = { PATH, HOME: `${root}/sandbox`, SANDKEEPER_GUEST_ROOT: root, STAND_IN_SANDBOX: id }
        return callGuest(operation, encodeCall(operation, request), (input) =>
          run(process.execPath, ['-'], { env, input }),
        )
      },
    }),
    (name) => !record(name),
  )
  expect(results.flatMap(({ problems }) => problems)).toEqual([])
}
