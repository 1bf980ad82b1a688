// Which backups may go.
import type { Backup, Keep } from './backup.ts'

const HOUR_MS = 3_600_000
const DAY_MS = 24 * HOUR_MS

const calendar = (time: number, parts: Intl.DateTimeFormatOptions): string =>
  new Intl.DateTimeFormat('en', { ...parts, timeZone: 'UTC' }).format(time)

/** The period that a backup lies in, in UTC. Weeks start on Monday. */
const PERIODS: Record<keyof Keep, (backup: Backup) => unknown> = {
  last: ({ id }) => id,
  hourly: ({ taken }) => Math.floor(taken / HOUR_MS),
  daily: ({ taken }) => Math.floor(taken / DAY_MS),
  weekly: ({ taken }) => Math.floor((taken / DAY_MS + 3) / 7),
  monthly: ({ taken }) => calendar(taken, { year: 'numeric', month: 'numeric' }),
  yearly: ({ taken }) => calendar(taken, { year: 'numeric' }),
}

/**
 * The backups to forget once `newest` has been added to `earlier`. Only those of the same host, name and lineage can
 * expire, and never the last before a move. Damaged ones are counted apart, so they push out no good one.
 */
export function expiredBackups(earlier: Backup[], newest: Backup, keep: Keep): Backup[] {
  const isRival = (each: Backup): boolean =>
    (['host', 'sandbox', 'lineage', 'damaged'] as const).every((key) => each[key] === newest[key]) &&
    each.occasion !== 'move'
  const rivals = earlier.filter(isRival)
  const newestFirst = [newest, ...rivals.toReversed()]
  const kept = new Set<Backup>()
  for (const rule of Object.keys(PERIODS) as (keyof Keep)[]) {
    const periods = new Set<unknown>()
    for (const backup of newestFirst) {
      const period = PERIODS[rule](backup)
      if (periods.has(period) || periods.size >= (keep[rule] ?? 0)) continue
      periods.add(period)
      kept.add(backup)
    }
  }
  return rivals.filter((each) => !kept.has(each))
}
