// The long run: `npm run simulate -- [--histories N] [--seed S]`. With `--path`, it replays and shrinks one failure.
import { fork } from 'node:child_process'
import { once } from 'node:events'
import { availableParallelism } from 'node:os'
import { parseArgs } from 'node:util'
import * as fc from 'fast-check'
import { anyHistory, survival, survives } from './settle.ts'

const BATCH = 250
const string = { type: 'string' }
const { values } = parseArgs({
  options: {
    histories: { ...string, default: '100000' },
    seed: { ...string, default: '1' },
    jobs: string,
    path: string,
  },
})

async function explain({ counterexample: [shrunk], errorInstance: { message, actual, expected } }) {
  const trace = []
  await survives(shrunk, trace).catch(() => {})
  console.log(`${JSON.stringify(shrunk)}\n\n${trace.join(', ')}\n`)
  console.log(actual ? JSON.stringify({ actual, expected }) : message)
}

if (process.send) {
  process.on('message', async (seed) => {
    // A failure ends no batch, so that one fault hides no other.
    const failures = []
    for (const [index, each] of (await fc.sample(anyHistory, { seed, numRuns: BATCH })).entries()) {
      await survives(each).catch((error) =>
        failures.push({ index, why: error.message.replace(/\s+/g, ' ').slice(0, 300) }),
      )
    }
    process.send({ seed, failures })
  })
} else if (values.path) {
  let result
  await fc.assert(survival, {
    seed: Number(values.seed),
    path: values.path,
    numRuns: 1,
    noDefaultPlugins: true,
    plugins: [fc.interruptAfterTimeLimit(15_000), () => ({ onAllRunsComplete: (details) => void (result = details) })],
  })
  if (result.failed) await explain(result)
  else console.log('This history holds.')
  process.exit(Number(result.failed))
} else {
  const batches = Math.ceil(Number(values.histories) / BATCH)
  const started = Date.now()
  const count = { given: 0, done: 0, failed: 0 }
  const work = async () => {
    const worker = fork(process.argv[1], { execArgv: ['--max-semi-space-size=32'] })
    worker.on('exit', (code) => code && process.exit(code))
    while (count.given < batches) {
      worker.send(Number(values.seed) + count.given++)
      const [{ seed, failures }] = await once(worker, 'message')
      for (const { index, why } of failures)
        console.log(`FAILED: npm run simulate -- --seed ${seed} --path ${index}\n  ${why}`)
      count.failed += failures.length
      if (++count.done % 20 === 0 || count.done === batches) {
        console.log(
          `${count.done * BATCH} histories, ${count.failed} failed, ${Math.round((Date.now() - started) / 1000)} s`,
        )
      }
    }
    worker.kill()
  }
  await Promise.all(Array.from({ length: Number(values.jobs ?? availableParallelism()) }, work))
  process.exit(Number(count.failed > 0))
}
