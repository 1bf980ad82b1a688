// What programs have answered, so that a run asks each once, and a watcher no more often than it must.
import type { Result } from 'neverthrow'
import type { Fault } from './fault.ts'

interface Answer {
  result: Promise<Result<unknown, Fault>>
  /** Until then it is not asked again. */
  restsUntil: number
  /** It holds for as long as the question is the same. */
  isFinal: boolean
  isInUse: boolean
  serial: number
}

export class SecretMemory {
  /** The webhook as it was last read. */
  webhook?: { reference: string; url: string }
  readonly #answers = new Map<string, Answer>()
  /** For each use of a secret, the reading that last agreed with the registry. */
  readonly #agreed = new Map<string, string>()
  #serial = 0

  /**
   * Whether another run has rotated the secret since it was read: this very reading once agreed with the registry's
   * digests, and no longer does. `use` names who uses which secret.
   */
  isSuperseded(use: string, { digest, asOf }: { digest: string; asOf?: number }, stored: string[]): boolean {
    if (asOf === undefined || stored.length === 0) return false
    const reading = `${digest} ${asOf}`
    if (stored.some((each) => each !== digest)) return this.#agreed.get(use) === reading
    this.#agreed.set(use, reading)
    return false
  }

  /** Calls `ask` unless the question has an answer. `isFinal`: a success cannot change, as with a decrypted text. */
  once<T>(
    question: string,
    ask: () => Promise<Result<T, Fault>>,
    { isFinal = false } = {},
  ): { result: Promise<Result<T, Fault>>; serial: number } {
    const known = this.#answers.get(question)
    const answer = known ?? {
      result: ask(),
      restsUntil: Infinity,
      isFinal: false,
      isInUse: true,
      serial: ++this.#serial,
    }
    if (!known) {
      const started = performance.now()
      const settled = (isOk: boolean): void => {
        const now = performance.now()
        Object.assign(answer, { restsUntil: now + (now - started), isFinal: isFinal && isOk })
      }
      answer.result.then(
        (result) => settled(result.isOk()),
        () => settled(false),
      )
      this.#answers.set(question, answer)
    }
    answer.isInUse = true
    return { result: answer.result as Promise<Result<T, Fault>>, serial: answer.serial }
  }

  /** Lets programs be asked again. Each first rests for as long as it ran, so that a slow one builds no backlog. */
  refresh(): void {
    for (const [question, answer] of this.#answers) {
      const isKept = answer.isFinal ? answer.isInUse : performance.now() < answer.restsUntil
      if (!isKept) this.#answers.delete(question)
      answer.isInUse = false
    }
  }
}
