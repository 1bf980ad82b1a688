// A large fleet of running echo agents on the stand-in, behind a remote gateway's latency.
import { rmSync } from 'node:fs'
import { expect, onTestFinished, test } from 'vitest'
import { stringify } from 'yaml'
import { startStandIn } from '../stand-in/index.ts'
import { countingLists } from '../support/listing.ts'
import { health } from '../support/net.ts'
import { CLI, echo, project } from '../support/project.ts'
import { until } from '../support/until.ts'
import { startWatcher } from '../support/watcher.ts'
import { report, timed } from './measure.ts'
import { seed } from './seed.ts'

const SIZE = Number(process.env.BENCH_FLEET ?? 500)
const FEW = 5
const LATENCY_MS = 50
const PAGE = 100

test('a large fleet', async () => {
  const os = await startStandIn()
  os.addRemoteGateway('lab')
  // The range leaves out 10080, which fetch refuses.
  const p = project({ env: os.env, hostSpec: { portRanges: { echo: { api: '11000-20999' } } } })
  // The stand-in ends all its processes far sooner than a destroy would.
  onTestFinished(() => os.close().then(() => rmSync(p.dir, { recursive: true })), 600_000)
  const declare = (size) =>
    p.write(
      'specs/fleet.yaml',
      Array.from({ length: size }, (_, at) => stringify(echo(`s${at}`, { image: 'plain:1' }))).join('---\n'),
    )
  const command = (...args) =>
    countingLists(os, () => timed([process.execPath, CLI, ...args], { cwd: p.dir, env: p.env, memory: true }))
  const watch = () =>
    countingLists(os, async () => {
      const began = performance.now()
      // The interval of a fleet of 100 or more. Only the first pass of each sandbox is waited for.
      const watcher = await startWatcher(p, '--resync', '1h')
      const settled = () => watcher.log().filter(({ msg }) => msg === 'matches its spec').length
      await until(() => settled() === Object.keys(p.registry()).length, 1_800_000, 250).finally(watcher.stop)
      return { ms: performance.now() - began }
    })
  async function measure(size) {
    os.configure({ latencyMs: LATENCY_MS })
    declare(size)
    const last = Array.from({ length: FEW }, (_, at) => ['-n', `s${size - 1 - at}`]).flat()
    const figures = {
      [`creating the last ${FEW}`]: await command('reconcile', ...last),
      'a pass with nothing to do': await command('reconcile'),
      status: await command('status'),
      "the watcher's first passes": await watch(),
    }
    const pages = Math.floor(size / PAGE) + 1
    for (const [work, { result, calls, lists }] of Object.entries(figures)) {
      const memory = result.mib ? `, ${Math.round(result.mib)} MiB` : ''
      const said = `${(result.ms / 1000).toFixed(1)} s${memory}, ${calls} calls; ${JSON.stringify(lists)}`
      const isCreation = work.startsWith('creating')
      if (isCreation) console.log(`       ${work} of ${size}: ${said}`)
      else report(`${work}, ${size} sandboxes`, said, 'one call a page', lists['sandbox list'] === pages)
    }
    os.configure({ latencyMs: 0 })
  }

  await measure(FEW)
  for (let size = FEW; size < SIZE - FEW;) {
    declare((size = Math.min(size + PAGE, SIZE - FEW)))
    await seed(os, p)
    console.log(`       ${size} sandboxes run`)
  }
  await measure(SIZE)
  for (const [name, { ports }] of Object.entries(p.registry()))
    expect(await health(ports.api)).toMatchObject({ sandbox: name })
})
