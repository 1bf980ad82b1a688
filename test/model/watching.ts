import { SimulatedClock } from 'xstate'
import { openContext } from '../../controller/engine/context.ts'
import { EMPTY_SPECS } from '../../controller/sources/specs/load.ts'
import { TICK_MS, Watcher } from '../../controller/watch/watcher.ts'

const drain = () => new Promise(setImmediate)

/** The real watcher on a model host, with a clock that the caller moves. It has not loaded its specs yet. */
export async function watchModel(host, options = {}) {
  const { model } = host
  const timers = new SimulatedClock()
  const it = { stopping: new AbortController(), said: [], steps: [], problems: [], crashed: false }
  let started
  const ready = new Promise((resolve) => (started = resolve))
  const main = async (deps) => {
    const reporter = { stepEnded: (name, { step }) => it.steps.push(`${name} ${step.kind}`) }
    const context = (await openContext(deps, { writes: true, reporter, signal: it.stopping.signal }))._unsafeUnwrap()
    const specs = { ...EMPTY_SPECS, sources: ['repo'], host: { alerts: { webhook: { fromEnv: 'HOOK' } } } }
    it.watcher = new Watcher({
      context,
      newDeps: () => deps,
      load: async () => ({
        ...specs,
        ...host.loaded(),
        host: { ...specs.host, ...host.settings },
        problems: it.problems,
        complete: [{ id: 'repo', root: '/specs' }],
      }),
      env: { ...host.env, HOOK: 'https://hook.test' },
      mode: {},
      isSelected: () => true,
      random: () => 0,
      timers,
      report: (name, problems, drift) => it.said.push({ name, problems, drift }),
      ...options,
    })
    started()
    return new Promise(() => {})
  }
  it.crash = model.process(main).then(() => (it.crashed = true))
  await ready
  it.pass = async (ms, stepMs = TICK_MS) => {
    for (let passed = 0; passed < ms && !it.crashed; passed += stepMs) {
      model.now += stepMs
      timers.increment(stepMs)
      it.watcher.tick()
      do await drain()
      while (await model.idle())
    }
  }
  return it
}
