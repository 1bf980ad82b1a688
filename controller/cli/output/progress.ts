import { impactOf, titleOf } from '../../../reconcilers/steps/rules.ts'
import type { ProgressListener } from '../../operations/caller.ts'
import { renderSandbox } from './plan.ts'
import { isTerminal, note, oneLine, stderrColors as colors } from './terminal.ts'

const logUpdate = isTerminal(process.stderr) ? await import('log-update') : undefined

const FRAMES = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏'
const MAX_LIVE_LINES = 10

/** A line on stderr for each finished step, and on a terminal also the running ones, kept up to date. */
export function progress(): ProgressListener {
  const running = new Map<string, { title: string; since: number }>()
  const live = logUpdate?.createLogUpdate(process.stderr, { showCursor: true })
  const seconds = (since: number): string => colors.dim(`(${((performance.now() - since) / 1000).toFixed(1)} s)`)
  let ticker: NodeJS.Timeout | undefined

  const draw = (): void => {
    const frame = colors.cyan(FRAMES[Math.floor(performance.now() / 100) % FRAMES.length])
    const lines = [...running]
      .slice(0, MAX_LIVE_LINES)
      .map(([name, { title, since }]) => `${frame} ${name}: ${title} ${seconds(since)}`)
    if (lines.length > 0) live?.(lines.join('\n'))
    else live?.clear()
  }
  const say = (text: string): void => {
    live?.clear()
    note(text)
  }

  return {
    notIsolated: (message) => note(colors.dim(`${message}\n`)),
    rolloutChanged: (message) => say(colors.bold(oneLine(message))),
    replanned: (plan, why) => say(`${plan.name}: new plan (${oneLine(why)})\n${renderSandbox(plan, colors)}`),
    stepStarted: (name, step) => {
      running.set(name, { title: oneLine(titleOf(step)), since: performance.now() })
      if (live) ticker ??= setInterval(draw, 100).unref()
      else if (step.kind === 'image.build' || step.kind === 'image.push' || step.kind === 'agent.pace')
        note(`... ${name}: ${oneLine(titleOf(step))}`)
    },
    stepEnded: (name, { step, notes }, problem) => {
      const { title = '', since = 0 } = running.get(name) ?? {}
      running.delete(name)
      const mark = problem ? colors.red('✗') : colors.green('✓')
      if (problem || impactOf(step) !== 'bookkeeping') say(`${mark} ${name}: ${title} ${seconds(since)}`)
      for (const text of notes) say(`    ${oneLine(text)}`)
      draw()
    },
  }
}
