import type { Entries, Entry } from '../../../agents/archive/entry.ts'
import { printable } from '../../../agents/archive/names.ts'
import { problem, type Problem, warning } from '../../../reconcilers/model/problem.ts'
import type { Caller } from '../caller.ts'

const REPORT_MS = 100
/** Of each severity. A sandbox can send any number of remarks. */
const MAX_PROBLEMS = 100

/** What one copy has moved so far, and what it has passed over. */
export class Tally {
  files = 0
  bytes = 0
  /** Known only for a copy into a sandbox. */
  totalBytes?: number
  readonly #sandbox: string
  readonly #caller: Caller
  readonly #noted = { warning: [] as Problem[], error: [] as Problem[] }
  #unlisted = 0
  #reported = -Infinity

  constructor(sandbox: string, caller: Caller) {
    this.#sandbox = sandbox
    this.#caller = caller
  }

  get problems(): Problem[] {
    const rest = this.#unlisted > 0 ? [warning('copy.skipped', `${this.#unlisted} more such paths are not listed`)] : []
    return [...this.#noted.warning, ...this.#noted.error, ...rest]
  }

  skipped(path: string, why: string): void {
    this.#note(warning('copy.skipped', `skipped ${path}: ${why}`))
  }

  changed(path: string, why: string): void {
    this.#note(warning('copy.changed', `${path} may be inconsistent: ${why}`))
  }

  missed(path: string, why: string): void {
    this.#note(problem('copy.incomplete', `could not read ${path}: ${why}`))
  }

  /** Counts entries as they are read, and reports the progress. Throws once the caller aborts. */
  async *counting(entries: Entries): Entries {
    for await (const entry of entries) {
      if (entry.type !== 'directory') this.files++
      this.#advance(0)
      yield { ...entry, body: this.#countingBytes(entry.body) }
    }
  }

  async *#countingBytes(body: Entry['body']): AsyncIterable<Buffer> {
    for await (const chunk of body) {
      this.#advance(chunk.length)
      yield chunk
    }
  }

  #advance(more: number): void {
    if (this.#caller.signal?.aborted) throw new Error('the copy was interrupted')
    this.bytes += more
    if (performance.now() - this.#reported < REPORT_MS) return
    this.#reported = performance.now()
    const { files, bytes, totalBytes } = this
    this.#caller.progress.copying?.({ sandbox: this.#sandbox, files, bytes, totalBytes })
  }

  #note(found: Problem): void {
    const noted = this.#noted[found.severity]
    if (noted.length < MAX_PROBLEMS) noted.push({ ...found, message: printable(found.message) })
    else this.#unlisted++
  }
}
