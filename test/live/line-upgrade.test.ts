// A move from real OpenShell 0.0 to real 0.1.
import { describe, expect, test } from 'vitest'
import { echoOn } from '../scenarios/moves.ts'
import { echo } from '../support/project.ts'
import { LIVE_LINE } from './lab.ts'
import { useLiveStage } from './stage.ts'

/** A directory of OpenShell 0.0's programs. */
const BIN_0_0 = process.env.SANDKEEPER_LIVE_BIN_0_0

describe.skipIf(!BIN_0_0 || LIVE_LINE === '0.0')('from OpenShell 0.0 to 0.1', () => {
  const stage = useLiveStage()

  test('a sandbox moves to a second gateway with its conversation, logins, port and key', async () => {
    await stage.startGateway('old', { bin: BIN_0_0 })
    const p = stage.testProject()
    p.env.SANDKEEPER_GATEWAY_CLI = `old=${BIN_0_0}`
    const declareOn = (gateway) => p.declare(echo('mover', { inference: stage.inference, openshell: { gateway } }))
    const getState = async () => [
      await p.sh('mover', 'cat .netrc'),
      p.registry().mover.ports,
      (await p.run('key', 'mover')).stdout,
    ]

    declareOn('old')
    await p.apply()
    await p.run('chat', 'mover', 'remember the old gateway')
    await p.sh('mover', 'echo login > .netrc')
    const before = await getState()

    declareOn('lab')
    expect(await p.apply('--allow-replace')).toMatchObject({ problems: [], sandboxes: [{ ready: true }] })
    expect(await getState()).toEqual(before)
    expect(await echoOn().memory(p, 'mover')).toContain('remember the old gateway')
    expect(await p.condition('mover', 'InferenceReachable')).toMatchObject({ status: 'True' })
    expect((await stage.openshell('sandbox', 'list')).stdout).toContain('mover')
    expect((await stage.run(`${BIN_0_0}/openshell`, ['-g', 'old', 'sandbox', 'list'])).stdout).not.toContain('mover')
    expect(await p.plan()).toMatchObject({ steps: [], problems: [] })
  })
})
