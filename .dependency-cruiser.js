// Imports point one way: a layer imports only from itself and from the layers above it. docs/architecture.md has their jobs.
const below = (folder, names) => names.map((name) => `^${folder}/${name}`)

const LAYERS = [
  ...below('agents', ['shared/', 'system/', 'archive/', 'guest/', 'catalog/']),
  ...below('reconcilers', ['model/', 'compare/', 'spec/', 'steps/', 'fleet/', 'concerns/', 'planner/', 'status/']),
  ...below('controller', ['util/', 'state/', 'host/', 'config/', 'runtimes/', 'secrets/', 'snapshots/', 'backups/']),
  ...below('controller', ['sources/', 'engine/', 'operations/', 'watch/', 'web/', '[^/]+$', 'cli/']),
]

const CLIENT = '^controller/web/client/'

const rule = (name, from, to) => ({ name, severity: 'error', from, to })

export default {
  forbidden: [
    rule('no-cycle', {}, { circular: true }),
    ...LAYERS.slice(0, -1).map((path, at) => rule('no-import-from-below', { path }, { path: LAYERS.slice(at + 1) })),
    rule('folder-is-no-layer', {}, { path: '^(agents|reconcilers|controller)/', pathNot: LAYERS }),
    rule('guest-runs-only-in-a-sandbox', { pathNot: '^agents/guest/' }, { path: '^agents/guest/' }),
    rule('client-runs-only-in-a-browser', { pathNot: CLIENT }, { path: CLIENT }),
    rule(
      'client-takes-only-types',
      { path: CLIENT },
      { pathNot: [CLIENT, '^node_modules/'], dependencyTypesNot: ['type-only'] },
    ),
    rule('core-is-pure', { path: '^(reconcilers|agents/catalog)/' }, { path: '^agents/(system|archive)/' }),
  ],
  options: { tsPreCompilationDeps: true, doNotFollow: 'node_modules', skipAnalysisNotInRules: true },
}
