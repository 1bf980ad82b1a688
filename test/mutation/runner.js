// A Stryker test runner for the tests that run in process. It loads them anew for each mutant, in a few milliseconds.
import { readdirSync } from 'node:fs'
import { createRequire } from 'node:module'
import { resolve } from 'node:path'
import { compileFunction } from 'node:vm'
import { declareFactoryPlugin, PluginKind } from '@stryker-mutator/api/plugin'
import { DryRunStatus, MutantRunStatus, TestStatus } from '@stryker-mutator/api/test-runner'
import { build } from 'esbuild'
import * as harness from './harness.js'

const FOLDERS = {
  'test/plans': /\.test\.ts$/,
  'test/model': /^(?!.*properties|image-registry|crashes|watch|found).*\.test\.ts$/,
  'test/unit': /^hosts\.test\.ts$/,
}

class Runner {
  stryker = (globalThis.__stryker__ ??= {})
  /** Mutants come in the order of the source, so the tests that killed the last few go first, and then the quick ones. */
  killers = []
  times = new Map()

  capabilities = () => ({ reloadEnvironment: true })

  async init() {
    const files = Object.entries(FOLDERS).flatMap(([folder, pattern]) =>
      readdirSync(folder).flatMap((file) => (pattern.test(file) ? `import './${folder}/${file}'` : [])),
    )
    const { outputFiles } = await build({
      stdin: { contents: files.join('\n'), resolveDir: process.cwd() },
      ...{ bundle: true, packages: 'external', platform: 'node', format: 'cjs', write: false },
      define: { 'import.meta.url': JSON.stringify(`file://${resolve('controller/util/assets.ts')}`) },
    })
    this.bundle = compileFunction(outputFiles[0].text, ['require'])
    const require = createRequire(resolve('package.json'))
    // esbuild takes what it requires for the default export, which of an ES module it is not.
    this.require = (name) => {
      const loaded = require(name)
      return typeof loaded.default === 'function' && loaded[Symbol.toStringTag]
        ? Object.assign(loaded.default, loaded)
        : loaded
    }
    process.on('unhandledRejection', () => {})
  }

  load() {
    harness.tests.length = 0
    this.bundle((name) => (name === 'vitest' ? harness : this.require(name)))
    return harness.tests
  }

  async failureOf({ id, run }) {
    const started = performance.now()
    this.stryker.currentTestId = id
    try {
      await run()
      this.times.set(id, performance.now() - started)
    } catch (error) {
      return `${error?.message}`.slice(0, 200)
    } finally {
      for (const cleanUp of harness.cleanUps.splice(0)) await cleanUp()
      this.stryker.currentTestId = undefined
    }
  }

  async dryRun() {
    const tests = []
    for (const { id, run } of this.load()) {
      const failureMessage = await this.failureOf({ id, run })
      const status = failureMessage ? TestStatus.Failed : TestStatus.Success
      tests.push({ id, name: id, status, failureMessage, timeSpentMs: this.times.get(id) ?? 0 })
    }
    return { status: DryRunStatus.Complete, tests, mutantCoverage: this.stryker.mutantCoverage }
  }

  async mutantRun({ activeMutant, testFilter, hitLimit }) {
    Object.assign(this.stryker, { activeMutant: activeMutant.id, hitLimit, hitCount: 0 })
    const killed = (id, failureMessage) => ({
      status: MutantRunStatus.Killed,
      killedBy: [id],
      failureMessage,
      nrOfTests: 1,
    })
    let tests
    try {
      tests = this.load().filter(({ id }) => testFilter?.includes(id) ?? true)
    } catch (error) {
      return killed(testFilter?.[0] ?? 'loading', error.message)
    }
    const cost = ({ id }) => (this.times.get(id) ?? 50) / (1 + 10 * this.killers.filter((each) => each === id).length)
    for (const test of tests.sort((a, b) => cost(a) - cost(b))) {
      const failure = await this.failureOf(test)
      if (!failure) continue
      this.killers = [...this.killers.slice(-10), test.id]
      return killed(test.id, failure)
    }
    return { status: MutantRunStatus.Survived, nrOfTests: tests.length }
  }
}

export const strykerPlugins = [declareFactoryPlugin(PluginKind.TestRunner, 'in-process', () => new Runner())]
