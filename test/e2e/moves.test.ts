import { mkdirSync, readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { echoOn, moveScenarios, rename } from '../scenarios/moves.ts'
import { startStandIn, VERSIONS } from '../stand-in/index.ts'
import { codes, testProject } from '../support/project.ts'
import { useStage } from '../support/stage.ts'
import { standInProject } from '../support/stand-in-project.ts'

const stage = useStage(startStandIn)
const agent = echoOn(stage)
const SECRET = { MODEL_KEY: 'a-secret-of-the-agent' }

moveScenarios(stage, agent)

test('a rename on the local runtime keeps the data, and leaves no folder of the old name', async () => {
  const p = testProject({ env: SECRET })
  await rename(p, agent)
  for (const folder of ['sandboxes', 'local/sandboxes']) expect(readdirSync(join(p.state, folder))).toEqual(['writer'])
})

/** Both ways of docs/moves.md, each with a sandbox of its own. */
test('data, logins, port and key go from OpenShell 0.0 to 0.1, by a second gateway and by an upgrade in place', async () => {
  const modern = await startStandIn({ version: VERSIONS['0.1'] })
  onTestFinished(modern.close)
  const { os, p } = await standInProject({ version: VERSIONS['0.0'] }, SECRET)
  const stateOf = async (name) => [
    await p.sh(name, 'cat .netrc'),
    p.registry()[name].ports,
    (await p.run('key', name)).stdout,
  ]
  p.declare(agent.spec('goes'), agent.spec('stays'))
  await p.apply()
  const before = await Promise.all(
    ['goes', 'stays'].map((name) => p.sh(name, `echo login of ${name} > .netrc`).then(() => stateOf(name))),
  )

  // The programs in this folder are those of the second stand-in.
  const folder = join(p.dir, 'openshell-0.1')
  mkdirSync(folder)
  for (const program of ['openshell', 'docker']) {
    const { STAND_IN } = modern.env
    writeFileSync(join(folder, program), `#!/bin/sh\nSTAND_IN=${STAND_IN} exec ${STAND_IN}/bin/${program} "$@"\n`, {
      mode: 0o755,
    })
  }
  p.env.SANDKEEPER_GATEWAY_CLI = `other=${folder}`
  p.declare(agent.spec('goes', { openshell: { gateway: 'other' } }), agent.spec('stays'))
  expect(codes(await p.apply('--allow-replace', '--name', 'goes'))).toEqual([])
  expect([os.record('goes'), modern.record('goes', 'other').phase]).toEqual([undefined, 'Ready'])

  expect(await p.json('destroy', 'stays', '--keep-workspace', '--yes')).toMatchObject({ exitCode: 0, problems: [] })
  expect(os.record('stays')).toBeUndefined()
  os.configure({ version: VERSIONS['0.1'] })
  expect(await p.apply()).toMatchObject({ problems: [], sandboxes: [{ ready: true }, { ready: true }] })
  expect(await Promise.all(['goes', 'stays'].map(stateOf))).toEqual(before)
})
