import { readFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, onTestFinished, test } from 'vitest'
import { stringify } from 'yaml'
import { folderWith } from '../support/folder.ts'
import { CLI, echo, testProject } from '../support/project.ts'
import { until } from '../support/until.ts'
import { startWatcher } from '../support/watcher.ts'
import { ms, ratio, report, sideBySide, timed } from './measure.ts'

const IDLE_MINUTES = Number(process.env.BENCH_IDLE_MINUTES ?? 15)

/** One file for each sandbox, as a repository would have them. */
function fleetOf(count) {
  const p = testProject({ hostSpec: { runtime: 'local', portRanges: { echo: { api: '10000-20999' } } } })
  for (let index = 0; index < count; index++) {
    const spec = { env: { TZ: 'UTC', INDEX: `n${index}` }, agentConfig: { greeting: `hello ${index}` } }
    p.write(`specs/s${index}.yaml`, stringify(echo(`s${index}`, spec, { team: `t${index % 10}` })))
  }
  return { p, run: (args, options?) => timed([process.execPath, CLI, ...args], { cwd: p.dir, env: p.env, ...options }) }
}

test('start', async () => {
  const { p, run } = fleetOf(10)
  const bare = () => timed([process.execPath, '-e', '0'], { env: p.env })
  const [node, version, validate] = await sideBySide([bare, () => run(['--version']), () => run(['validate'])], 31)
  report(
    '--version',
    `${ms(version)}, ${ratio(version, node)} times node -e 0 (${ms(node)})`,
    '2',
    version.ms <= 2 * node.ms,
  )
  report(
    'validate of 10 specs',
    `${ms(validate)}, ${ratio(validate, node)} times node -e 0`,
    '5',
    validate.ms <= 5 * node.ms,
  )
})

const dryRun =
  ({ run }) =>
  () =>
    run(['reconcile', '--dry-run'], { memory: true })

test('dry run beside OpenTofu', async () => {
  const resource = (index) =>
    `resource "terraform_data" "s${index}" {\n  input = { TZ = "UTC", INDEX = "n${index}" }\n}\n`
  const cwd = folderWith({ 'main.tf': Array.from({ length: 1000 }, (_, index) => resource(index)).join('') })
  const tofu = (...args) => timed(['tofu', ...args], { cwd, env: { PATH: process.env.PATH, HOME: cwd }, memory: true })
  await tofu('init')
  await tofu('apply', '-auto-approve')
  const [ours, theirs] = await sideBySide([dryRun(fleetOf(1000)), () => tofu('plan', '-detailed-exitcode')], 21)
  const figures = `${ms(ours)} and ${Math.round(ours.mib)} MiB; tofu plan ${ms(theirs)} and ${Math.round(theirs.mib)} MiB; ${ratio(theirs, ours)} times faster`
  report('dry run of 1,000', figures, 'faster, in less memory', theirs.ms > ours.ms && ours.mib < theirs.mib)
})

test('dry run at scale', async () => {
  const [small, large] = await sideBySide([dryRun(fleetOf(1000)), dryRun(fleetOf(10_000))], 3)
  report(
    'dry run of 10,000',
    `${ms(large)} and ${Math.round(large.mib)} MiB, ${ratio(large, small)} times that of 1,000 (${ms(small)})`,
    '12',
    large.ms <= 12 * small.ms,
  )
})

test('idle watcher', async () => {
  const { p } = fleetOf(100)
  await p.apply()
  const watcher = await startWatcher(p)
  onTestFinished(watcher.stop)
  await until(() => watcher.log().filter(({ msg }) => msg === 'matches its spec').length === 100, 600_000, 1000)
  await sleep(60_000)

  const sample = () => {
    const ticks = readFileSync(`/proc/${watcher.child.pid}/stat`, 'utf8')
      .split(') ')[1]
      .split(' ')
      .slice(11, 15)
      .map(Number)
    const status = readFileSync(`/proc/${watcher.child.pid}/status`, 'utf8')
    const [mib, peak] = ['VmRSS', 'VmHWM'].map((field) =>
      Math.round(new RegExp(`${field}:\\s+(\\d+)`).exec(status)[1] / 1024),
    )
    return { own: ticks[0] + ticks[1], children: ticks[2] + ticks[3], mib, peak }
  }
  const samples = [sample()]
  while (samples.length <= IDLE_MINUTES) samples.push(await sleep(60_000).then(sample))
  expect(watcher.log().filter(({ kind }) => kind)).toEqual([])

  // A tick is a hundredth of a second.
  const [own, children] = ['own', 'children'].map(
    (field) => (samples.at(-1)[field] - samples[0][field]) / (IDLE_MINUTES * 60),
  )
  const memory = samples.map(({ mib }) => mib)
  const figures = `${(own + children).toFixed(2)}% of a core (${children.toFixed(2)} in its helpers); MiB by the minute: ${memory.join(' ')}; at its start ${samples[0].peak}`
  report(
    `watcher of 100, idle for ${IDLE_MINUTES} min`,
    figures,
    '2%, 120 MiB',
    own + children < 2 && Math.max(...memory) < 120,
  )
})
