import { ALLOW, blind, crashedAt, deleted, inPhase, PLAIN, situations } from './situation.ts'

const LARGER = { resources: { cpu: 2 } }
const FATAL = { ...LARGER, env: { FATAL: '1' } }
const PACKAGES = { packages: { pip: ['pandas'] } }
const drop = (model, start) => model.images.forEach((name) => name.startsWith(start) && model.images.delete(name))

/** A remote gateway. With `first`, that spec has been applied through the registry. */
const remote =
  (first?, then?) =>
  async ({ host, model }) => {
    const spec = host.specs.a
    model.hasEngine = false
    host.imageRegistry = 'registry.test/agents'
    host.specs.a = first
    if (first) await host.reconcile()
    host.specs.a = spec
    await then?.({ host, model, sandbox: model.sandboxes.get('a') })
  }
const registry = (name) => (it) => (it.host.imageRegistry = name)
const applying = (spec, then?) => ({ spec, world: remote({}, then), mode: ALLOW, show: 'steps' })

situations(
  'image-registry',
  {
    'a new sandbox': { world: remote() },
    'its image is named': { spec: PLAIN, world: remote(), show: 'steps' },
    'its gateway has our engine': { world: registry('registry.test/agents'), show: 'steps' },
    'this host cannot build': { world: remote(), view: { images: blind } },
    'the registry is changed': { world: remote({}, registry('other.test')) },
    'the registry is removed': { world: remote({}, registry(undefined)) },
    'packages are added': applying(PACKAGES),
    'the push fails': applying(PACKAGES, ({ host }) => host.doom('push')),
    'the new agent fails, and the images here are gone': applying(FATAL, ({ model }) => drop(model, 'sandkeeper/')),
    'the new agent fails, and the registry has lost the old image': applying({ ...FATAL, ...PACKAGES }, ({ model }) =>
      drop(model, 'registry.test/'),
    ),
    'the run after that': applying({ ...FATAL, ...PACKAGES }, ({ host, model }) => {
      drop(model, 'registry.test/')
      return host.reconcile(ALLOW)
    }),
    'a replacement was killed after its delete': applying(LARGER, crashedAt('delete')),
    'its pod was evicted, which leaves an Error': { world: remote({}, inPhase('Error')) },
    'it is deleted, and a command has no specs': { world: remote({}, deleted), show: 'command' },
  },
  { was: null, spec: {} },
)
