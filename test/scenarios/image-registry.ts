import { expect, test } from 'vitest'
import { stringify } from 'yaml'
import { codes, echo, host, kinds } from '../support/project.ts'
import { useProject } from '../support/stage.ts'

const NAME = 'far'
const IMAGE_STEPS = /^(image\.|sandbox\.(create|delete))/

/**
 * One story on a gateway that cannot see our engine. `far()` gives its name, its `registry`, `setRegistry` to make that
 * `up`, `down` or ask for a `login`, `imageOf` a sandbox, and `forget` to take an image off our engine.
 * `packages` bring the command `program`.
 */
export function imageRegistryScenario(stage, far, { packages, program }) {
  const p = useProject(stage)
  const useRegistry = (imageRegistry) =>
    p.write(
      'specs/host.yaml',
      stringify(host({ openshell: { gateway: far().gateway }, portRanges: stage.portRanges, imageRegistry })),
    )
  const declare = (spec = {}) => p.declare(echo(NAME, spec))
  const imageSteps = (result) => kinds(result).filter((kind) => IMAGE_STEPS.test(kind))
  const recorded = () => p.registry()[NAME].sandbox.image
  const memory = () => p.sh(NAME, 'cat .echo/memory.jsonl')
  const diagnosis = async () => (await p.json('doctor')).checks.find(({ check }) => check === 'image-registry')

  test('without a registry the image is refused, and with one the sandbox is created from its digest', async () => {
    useRegistry(undefined)
    declare()
    const refused = await p.json('reconcile')
    expect([codes(refused), refused.problems[0].message]).toEqual([
      ['image.unavailable'],
      expect.stringContaining("Set the Host's imageRegistry"),
    ])

    useRegistry(`${far().registry}/agents`)
    expect(await diagnosis()).toMatchObject({ status: 'ok' })
    expect(imageSteps(await p.apply())).toEqual(['image.build', 'image.push', 'sandbox.create'])
    expect(recorded().reference).toMatch(new RegExp(`^${far().registry}/agents/echo@sha256:[0-9a-f]{64}$`))
    expect(await far().imageOf(NAME)).toBe(recorded().reference)
    await p.run('chat', NAME, 'remember the registry')
  })

  test('another registry, or none, changes nothing', async () => {
    for (const registry of [undefined, `${far().registry}/moved`]) {
      useRegistry(registry)
      expect(await p.plan()).toMatchObject({ steps: [], problems: [] })
    }
  })

  test.each([
    ['down', 'image.push', 'does not answer'],
    ['login', 'image.login', 'needs a login'],
  ])('a push that fails (%s) leaves the agent untouched, and doctor names the cause', async (state, code, cause) => {
    const launched = await p.launchRecord(NAME)
    await far().setRegistry(state)
    declare({ packages })
    const failed = await p.json('reconcile', '--allow-replace')
    const message = expect.stringContaining(`registry ${far().registry} ${cause}`)
    expect([failed.exitCode, failed.problems[0]]).toMatchObject([1, { code, message }])
    expect(await p.launchRecord(NAME)).toEqual(launched)
    expect(await diagnosis()).toMatchObject({ status: 'error', message })
  })

  test('an image with packages is pushed before the old sandbox goes', async () => {
    await far().setRegistry('up')
    expect(imageSteps(await p.apply('--allow-replace'))).toEqual(['image.push', 'sandbox.delete', 'sandbox.create'])
    expect(await far().imageOf(NAME)).toContain('/moved/echo@sha256:')
    await p.sh(NAME, program)
    expect(await memory()).toContain('remember the registry')
  })

  test('a rollback gets the very image that worked, which this host no longer has', async () => {
    const { tag, reference } = recorded()
    await far().forget(tag)
    declare({ env: { NODE_OPTIONS: '--bogus' } })
    const failed = await p.json('reconcile', '--allow-replace')
    expect(codes(failed)).toEqual(['agent.exited', 'spec.stalled'])
    const replacement = ['sandbox.delete', 'sandbox.create']
    expect(imageSteps(failed)).toEqual(['image.push', ...replacement, ...replacement])
    expect([await far().imageOf(NAME), await memory()]).toEqual([reference, expect.stringContaining('remember')])
  })

  test('a sandbox that was deleted comes back from its snapshot, on an image that is built and pushed anew', async () => {
    declare({ packages })
    await p.apply()
    await p.run('snapshot', 'create', NAME)
    await stage.run('openshell', ['-g', far().gateway, 'sandbox', 'delete', NAME])
    expect(imageSteps(await p.apply())).toEqual(['image.build', 'image.push', 'sandbox.create'])
    expect(await memory()).toContain('remember the registry')
  })

  return { p }
}
