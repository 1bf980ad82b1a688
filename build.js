import { chmodSync, cpSync, rmSync } from 'node:fs'
import { relative, resolve } from 'node:path'
import { build } from 'esbuild'

const common = { bundle: true, platform: 'node', target: 'node26', logLevel: 'warning' }
// What runs inside a sandbox uses the image's Node, and existing sandboxes keep their images.
const guest = { ...common, target: 'node20', outdir: 'dist', outExtension: { '.js': '.cjs' } }

// esbuild makes a chunk for each combination of the import()s that reach a file, and Node takes most of a millisecond to
// load each. So what nearly every command needs, the reading of specs, is made reachable from all, and stays in one piece.
// The same holds for the engine, among the commands that touch a sandbox.
const SPECS = ['controller/cli/verb.ts', 'controller/cli/commands/validate.ts']
const ENGINE = ['controller/cli/commands/reconcile.ts']
const sharedBy = (path) => (/commands\/(?!validate|init)/.test(path) ? [...SPECS, ...ENGINE] : SPECS)
const sharedChunk = {
  name: 'shared-chunk',
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /\.ts$/ }, ({ kind, path, resolveDir }) =>
      kind === 'dynamic-import' && !path.endsWith('completion.ts')
        ? { path: relative('.', resolve(resolveDir, path)), namespace: 'entry' }
        : undefined,
    )
    onLoad({ filter: /./, namespace: 'entry' }, ({ path }) => ({
      contents: [...sharedBy(path).map((file) => `import './${file}'`), `export * from './${path}'`].join('\n'),
      resolveDir: '.',
    }))
  },
}

rmSync('dist', { recursive: true, force: true })
await Promise.all([
  // Each import() starts a chunk of its own, so a command loads only what it uses.
  build({
    ...common,
    entryPoints: { cli: 'controller/cli/main.ts', index: 'controller/index.ts' },
    outdir: 'dist',
    chunkNames: 'chunks/[name]-[hash]',
    format: 'esm',
    splitting: true,
    plugins: [sharedChunk],
    sourcemap: true,
    sourcesContent: false,
    // Node's default is a package's CommonJS build, whose every export is then reached through a getter.
    mainFields: ['module', 'main'],
    // The packages that are CommonJS require Node's own modules.
    banner: { js: 'const require = process.getBuiltinModule;' },
    // The same release of yaml, as ES modules. Its CommonJS build reads process.env for every token.
    alias: { yaml: './node_modules/yaml/browser/index.js' },
  }),
  // These are minified because they are sent to a sandbox with each call, and OpenShell limits a call's size.
  build({
    ...guest,
    entryPoints: {
      guest: 'agents/guest/main.ts',
      inspect: 'agents/guest/main-inspect.ts',
      probe: 'agents/guest/probe.ts',
    },
    minify: true,
  }),
  build({
    ...guest,
    entryPoints: {
      ajv: 'ajv',
      relay: 'agents/guest/relay.ts',
      'agents/echo/sandkeeper-echo': 'agents/catalog/echo/server.ts',
    },
  }),
  // The web page, which the server sends as files and never loads.
  build({
    ...common,
    platform: 'browser',
    target: 'es2023',
    absWorkingDir: resolve('controller/web/client'),
    entryPoints: [{ in: 'main.tsx', out: 'app' }, { in: 'styles/app.css', out: 'app' }, 'index.html', 'icon.svg'],
    loader: { '.html': 'copy', '.svg': 'copy' },
    outdir: resolve('dist/web'),
    format: 'esm',
    minify: true,
  }),
])
for (const agent of ['echo', 'hermes', 'openclaw']) {
  cpSync(`agents/catalog/${agent}`, `dist/agents/${agent}`, {
    recursive: true,
    filter: (path) => !path.endsWith('.ts'),
  })
}
cpSync('controller/cli/launch.cjs', 'dist/sandkeeper.cjs')
cpSync('controller/runtimes/openshell/ssh.sh', 'dist/bin/ssh')
cpSync('controller/runtimes/openshell/install-packages.sh', 'dist/packages/install-packages.sh')
for (const program of ['sandkeeper.cjs', 'agents/echo/sandkeeper-echo.cjs', 'bin/ssh']) {
  chmodSync(`dist/${program}`, 0o755)
}
