// An upgrade changes nothing for the agents that a release started. Each fleet was stored by that release's own program.
import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { VERSIONS } from '../stand-in/index.ts'
import { health, tunnelsOn } from '../support/net.ts'
import { restoreFleet } from './stored/restore-fleet.ts'

// f3ce588 was built with Node 26, on which its digests differ from those of its build in stored.test.ts.
test.each([
  ['f3ce588-local', undefined],
  ['f3ce588-0.0', VERSIONS['0.0']],
  ['0f82cbd-local', undefined],
  ['0f82cbd-0.0', VERSIONS['0.0']],
  ['0f82cbd-0.1', VERSIONS['0.1']],
])('fleet %s plans no step, and keeps its revisions, processes and tunnels', async (name, version) => {
  const { p, processes } = await restoreFleet(name, version)
  const getRevisions = () => Object.values(p.registry()).map(({ target, applied }) => [target, applied.revision])
  const getTunnels = () => Promise.all(processes.map(({ port }) => tunnelsOn(port)))
  const [revisions, tunnels] = [getRevisions(), await getTunnels()]

  const { steps, problems } = await p.plan()
  expect([steps, problems.filter(({ severity }) => severity === 'error')]).toEqual([[], []])
  expect((await p.apply()).steps).toEqual([])

  expect([getRevisions(), await getTunnels()]).toEqual([revisions, tunnels])
  for (const { pid, port, digest, launchFile } of processes) {
    expect(await health(port)).toEqual({ pid })
    expect(JSON.parse(readFileSync(launchFile, 'utf8'))).toMatchObject({ pid, digest })
  }
  const { sandboxes } = await p.json('status')
  expect(sandboxes.map(({ ready }) => ready)).toEqual(revisions.map(() => true))
})
