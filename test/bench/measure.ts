// Benchmarks print ratios, and fail only when the work itself fails.
import { cpus } from 'node:os'
import { execa } from 'execa'

/** For the work on a large home. */
export const MIB = Number(process.env.BENCH_HOME_MIB ?? 1024)
export const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 3)

export const quantile = (values, share) => values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1]

/** One whole process, timed by a shell so that our own cost of starting it stays out. */
export async function timed(command, { memory = false, ...options } = {}) {
  const script = 'start=$EPOCHREALTIME; "$@" >/dev/null || exit; echo "$start $EPOCHREALTIME"'
  const words = memory ? ['/usr/bin/time', '-f', '%M', ...command] : command
  const { stdout, stderr } = await execa('bash', ['-c', script, '-', ...words], {
    extendEnv: false,
    stdin: 'ignore',
    ...options,
  })
  const [start, end] = stdout.split(' ').map(Number)
  return { ms: (end - start) * 1000, mib: Number(stderr.split('\n').at(-1)) / 1024 }
}

/** Runs the sides in turn, after `warmUps` rounds that do not count, and gives each one's medians. */
export async function sideBySide(sides, rounds, warmUps = 1) {
  const results = sides.map(() => [])
  for (let round = -warmUps; round < rounds; round++) {
    for (const [index, side] of sides.entries()) {
      const result = await side()
      if (round >= 0) results[index].push(result)
    }
  }
  const median = (all, field) =>
    quantile(
      all.map((each) => each[field]),
      0.5,
    )
  return results.map((all) => ({ ms: median(all, 'ms'), mib: median(all, 'mib') }))
}

export const report = (work, figures, target, met) =>
  console.log(`${met ? 'met   ' : 'MISSED'} ${work}: ${figures} (target: ${target})`)

export const ms = (each) => `${Math.round(each.ms)} ms`
export const ratio = (a, b) => (a.ms / b.ms).toFixed(2)

/** Adds how many cores the whole machine kept busy meanwhile. */
export async function withLoad(work) {
  const busyMs = () => cpus().reduce((sum, { times }) => sum + times.user + times.nice + times.sys + times.irq, 0)
  const before = busyMs()
  const result = await work()
  return { ...result, cores: ((busyMs() - before) / result.ms).toFixed(2) }
}
