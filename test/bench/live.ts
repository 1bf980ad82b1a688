import { existsSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { beforeAll, expect, onTestFinished, test } from 'vitest'
import { identify } from '../../agents/system/processes.ts'
import { useLiveStage } from '../live/stage.ts'
import { health, tunnelsOn } from '../support/net.ts'
import { CLI } from '../support/project.ts'
import { useProject } from '../support/stage.ts'
import { until } from '../support/until.ts'
import { startWatcher } from '../support/watcher.ts'
import { ms, quantile, ratio, report, sideBySide, timed, withLoad } from './measure.ts'

const stage = useLiveStage()
const p = useProject(stage)
const NAMES = Array.from({ length: 10 }, (_, index) => `h${index}`)
const PORT = 8642
/** Enough to span a round of the watcher's checks and resyncs. */
const KILLS = 60

const reconcile = () => timed([process.execPath, CLI, 'reconcile'], { cwd: p.dir, env: p.env })
const byHand = (verb) => timed(['bash', resolve('test/bench/by-hand.sh'), verb, ...NAMES], { cwd: p.dir, env: p.env })

// A first sandbox builds the image, and gives the script the same policy.
beforeAll(async () => {
  p.declare(stage.hermes('first'))
  await p.apply()
  const { policy } = JSON.parse((await stage.openshell('policy', 'get', 'first', '--base', '-o', 'json')).stdout)
  const endpoints = [{ host: 'host.openshell.internal', port: stage.model.port, protocol: 'rest', access: 'full' }]
  p.write('policy.json', JSON.stringify(policy))
  p.write(
    'profile.json',
    JSON.stringify({
      id: '@NAME@',
      display_name: 'key',
      credentials: [{ name: 'key', env_vars: ['MODEL_KEY'] }],
      endpoints,
    }),
  )
  Object.assign(p.env, { IMAGE: p.registry().first.sandbox.image.tag, MODEL_URL: stage.inference.baseUrl })
  await p.run('destroy', '--all', '--yes', '--no-snapshot')
  p.declare(...NAMES.map((name) => stage.hermes(name)))
})

/** The calls of OpenShell with which sandkeeper makes one sandbox after another, as a script. */
async function recordCalls() {
  const RECORDING = join(p.dir, 'recording')
  mkdirSync(RECORDING)
  symlinkSync(resolve('test/bench/record.sh'), join(RECORDING, 'openshell'))
  const { SANDKEEPER_LIVE_BIN } = process.env
  // Without the engine, all of the work goes through OpenShell.
  const env = {
    ...p.env,
    PATH: `${RECORDING}:${p.env.PATH}`,
    RECORDING,
    SANDKEEPER_LIVE_BIN,
    SANDKEEPER_ENGINE: 'none',
  }
  p.declare(...NAMES.map((name) => stage.hermes(name, { image: p.env.IMAGE })))
  for (const name of NAMES) await timed([process.execPath, CLI, 'reconcile', '-n', name], { cwd: p.dir, env })
  await p.run('destroy', '--all', '--yes', '--no-snapshot')
  const calls = readFileSync(join(RECORDING, 'calls.sh'), 'utf8').split('\n')
  // One run would ask these only once.
  p.write('calls.sh', calls.filter((call) => !/'--version'|'gateway' '(list|info)'/.test(call)).join('\n'))
}

/** Times a script, holds it to its result, and clears that away. */
async function scripted(run) {
  const result = await withLoad(run)
  for (const index of NAMES.keys()) expect(await health(PORT + index)).toBeTruthy()
  const names = async (what) =>
    JSON.parse((await stage.openshell(what, 'list', '-o', 'json')).stdout).map(({ name }) => name)
  await stage.openshell('sandbox', 'delete', ...NAMES)
  await until(async () => (await names('sandbox')).length === 0, 120_000)
  for (const provider of await names('provider')) {
    await stage.openshell('provider', 'delete', provider)
    await stage.openshell('provider', 'profile', 'delete', provider)
  }
  return result
}

test('ten from nothing', async () => {
  await recordCalls()
  const env = { ...p.env, SANDKEEPER_MODEL_KEY: p.env.MODEL_KEY }
  const same = await scripted(() => timed(['bash', '-e', 'calls.sh'], { cwd: p.dir, env }))
  const fewest = await scripted(() => byHand('create'))
  const ours = await withLoad(reconcile)
  const beside = (script) => `${ms(script)} on ${script.cores} (${ratio(script, ours)} times ours)`
  report(
    '10 Hermes sandboxes from nothing',
    `${ms(ours)} on ${ours.cores} cores; the same calls in turn ${beside(same)}; the fewest calls ${beside(fewest)}`,
    '1.3 for the same calls',
    same.ms >= 1.3 * ours.ms,
  )
})

const BARE_NODE = 'sandbox exec --no-tty -n NAME -- env -u NODE_EXTRA_CA_CERTS -u NODE_USE_ENV_PROXY node -e 0'
const READS = ['policy get NAME --base -o json', 'sandbox provider list NAME']

/** Reads the specs, and then makes these calls for all sandboxes at once. It compares nothing. */
function leastWork(calls) {
  p.write('least.txt', calls.flatMap((call) => NAMES.map((name) => `${call.replace('NAME', name)}\n`)).join(''))
  const script = '"$0" "$1" validate && xargs -P 0 -L 1 openshell -g lab <least.txt'
  return timed(['sh', '-c', script, process.execPath, CLI], { cwd: p.dir, env: p.env })
}

test('nothing to do', async () => {
  await p.apply()
  // Hermes goes on loading for a while after it first answers.
  await sleep(20_000)
  const floors = [[BARE_NODE], [BARE_NODE, ...READS]].map((calls) => () => leastWork(calls))
  const [ours, script, bare, reading] = await sideBySide([reconcile, () => byHand('check'), ...floors], 15)
  report(
    'a pass over 10 with nothing to do',
    `${ms(ours)}; the loop ${ms(script)}; ${ratio(ours, script)} times its time; validate and a bare Node in each sandbox ${ratio(bare, script)} times, and with its policy and providers ${ratio(reading, script)} times`,
    '0.7',
    ours.ms <= 0.7 * script.ms,
  )
})

test('a killed forward', async () => {
  await p.apply()
  const outages = async (mend) => {
    const times = []
    while (times.length < KILLS) {
      // So that the kills fall anywhere between the watcher's looks.
      await sleep(700 + ((times.length * 37) % 200))
      const [{ pid }] = await tunnelsOn(PORT)
      const killed = performance.now()
      process.kill(pid, 'SIGKILL')
      await until(() => !identify(pid), 60_000, 1)
      await mend()
      await until(() => health(PORT), 60_000, 20)
      times.push(performance.now() - killed)
    }
    return {
      ms: quantile(times, 0.95),
      median: Math.round(quantile(times, 0.5)),
      worst: Math.round(quantile(times, 1)),
    }
  }
  const bare = await outages(() =>
    stage.run('openshell', ['-g', 'lab', 'forward', 'start', '-d', `${PORT}`, NAMES[0]], {
      stdout: 'ignore',
      stderr: 'ignore',
    }),
  )
  const watcher = await startWatcher(p)
  onTestFinished(watcher.stop)
  await until(() => watcher.log().filter(({ msg }) => msg === 'matches its spec').length === NAMES.length)
  // OpenShell hashes Node on a sandbox's first check, once in its life.
  await until(() =>
    NAMES.every((name) => existsSync(join(p.env.SANDKEEPER_STATE_DIR, 'sandboxes', name, 'checks.json'))),
  )
  const ours = await outages(() => {})
  report(
    'a killed forward serves again, at p95',
    `${ms(ours)} (median ${ours.median}, worst ${ours.worst}); a bare forward start ${ms(bare)}`,
    '1 s longer',
    ours.ms <= bare.ms + 1000,
  )
})
