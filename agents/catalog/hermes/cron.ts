import { fromThrowable } from 'neverthrow'
import type { CronJobs } from '../../shared/definition.ts'

type Job = Record<string, unknown>

const parse = fromThrowable((text: string): unknown => JSON.parse(text))

const isJob = (value: unknown): value is Job => typeof value === 'object' && value !== null && !Array.isArray(value)

export const cron: CronJobs = {
  files: ['cron/jobs.json', 'profiles/*/cron/jobs.json'],
  resume: 'hermes cron resume ID',
  pause(text, reason, now) {
    // Hermes also reads a byte order mark, and a bare list.
    const data = parse(text.replace(/^\uFEFF/, '')).unwrapOr(undefined)
    const jobs = isJob(data) ? (data.jobs ?? []) : data
    if (!Array.isArray(jobs) || !jobs.every(isJob)) return { why: 'the file is not a JSON list of jobs' }
    const active = jobs.filter(({ enabled = true, state }) => enabled && state !== 'paused')
    const paused = { enabled: false, state: 'paused', paused_at: new Date(now).toISOString(), paused_reason: reason }
    for (const job of active) Object.assign(job, paused)
    return { text: `${JSON.stringify(data, null, 2)}\n`, count: active.length }
  },
}
