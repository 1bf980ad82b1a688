// After any history, `verify` tells a change that is at fault from one that is not.
import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { fieldsOf, history, TROUBLES } from './histories.ts'
import { play, REPLACING } from './play.ts'
import { settle } from './settle.ts'

const runs = { numRuns: Number(process.env.SANDKEEPER_TEST_HISTORIES ?? 400) / 10, seed: 1 }
const { env, image, files, network, agentConfig } = fieldsOf('a')
const harmless = fc.record({ env, image, files, network, agentConfig }, { requiredKeys: [], noNullPrototype: true })

/** Plays the history, and gives `use` a host on which sandbox `a` works, with a function that changes its spec. */
const afterwards = (each, use) =>
  play(each, async (host) => {
    await settle(host)
    const sound = { ...host.specs.a, running: true, verify: { chat: true } }
    const change = async (patch) => {
      host.specs.a = { ...sound, ...patch }
      // A version of the agent's own image has to be built.
      if (patch.image?.version && !host.model.hasEngine && !host.imageRegistry) host.specs.a.image = sound.image
      const { problems } = await host.reconcile(REPLACING)
      expect(host.model.violations).toEqual([])
      return problems.filter(({ severity }) => severity === 'error').map(({ code }) => code)
    }
    expect(await change({})).toEqual([])
    await use(host, change)
  })

test('a mute change is rolled back with all data, and an outage then does not condemn its mend', () =>
  fc.assert(
    fc.property(history, harmless, fc.constantFrom('mute', 'muteImage'), (each, patch, trouble) =>
      afterwards(each, async (host, change) => {
        const record = () => host.model.registry().a
        const { applied } = record()
        host.files('a').set('memory', 'all of it')
        expect(await change({ ...patch, ...TROUBLES[trouble] })).toEqual(['verify.chat', 'spec.stalled'])
        expect(record()).toMatchObject({ applied, failed: { message: expect.stringContaining('HTTP 404') } })
        expect([Boolean(host.agent('a').mute), host.model.serves(applied.ports.api)]).toEqual([false, true])

        host.model.outage = 503
        expect(await change(patch)).toEqual([])
        expect([record().applied.revision, host.files('a').get('memory')]).toEqual([record().target, 'all of it'])
      }),
    ),
    runs,
  ))
