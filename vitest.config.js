import { defineConfig } from 'vitest/config'

const live = process.env.SANDKEEPER_LIVE_NAMESPACE
const patience = { testTimeout: 900_000, hookTimeout: 900_000 }
const REAL_AGENTS = ['test/e2e/hermes-*.test.ts', 'test/e2e/openclaw*.test.ts']

const files = (...names) => names.map((name) => `test/e2e/${name}.test.ts`)
const on = (line, include, maxWorkers, groupOrder) => ({
  name: `${include[0].includes('hermes') ? 'Hermes' : 'OpenClaw'} on ${line}`,
  include,
  env: { SANDKEEPER_TEST_OPENSHELL: line },
  maxWorkers,
  sequence: { groupOrder },
})

// Real agents take a core each to start, so their files run after the rest. OpenClaw takes both cores.
const core = { name: 'core', include: ['test/**/*.test.ts'], exclude: ['test/live/**', ...REAL_AGENTS], maxWorkers: 3 }
const allAgents = { name: 'agents', include: REAL_AGENTS, fileParallelism: false, sequence: { groupOrder: 1 } }
/** What `npm test` runs of the real agents' files. `npm run test:all` runs every file on both lines of OpenShell. */
const someAgents = [
  on('0.0', files('hermes-services', 'hermes-first-hour', 'hermes-local', 'hermes-used-home', 'hermes-verify'), 2, 1),
  on('0.1', files('hermes-services', 'hermes-main'), 2, 1),
  on('0.0', files('openclaw-services'), 1, 2),
  on('0.1', files('openclaw-services'), 1, 2),
]
const standIn = process.env.SANDKEEPER_TEST_OPENSHELL ? [core, allAgents] : [core, ...someAgents]
const tests = live ? [{ name: 'live', include: ['test/live/**/*.test.ts'], fileParallelism: false }] : standIn
const benchmarks = [
  {
    name: 'bench',
    include: [`test/bench/${live ? '{live,upgrade}' : '{local,backups,snapshots,fleet}'}.ts`],
    fileParallelism: false,
    testTimeout: 3_600_000,
  },
]
const projects = process.env.SANDKEEPER_BENCH ? benchmarks : tests

export default defineConfig({ test: { projects: projects.map((project) => ({ test: { ...patience, ...project } })) } })
