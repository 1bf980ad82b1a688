// What `verify` asks of a sandbox, and whether a failure counts against a change.
import type { Check, CheckResult } from '../../agents/shared/protocol.ts'
import type { Baseline, Fault } from '../model/baseline.ts'
import type { Desired, Lifecycle } from '../model/desired.ts'
import type { SandboxRecord } from '../model/record.ts'
import { digestOf, unique } from '../model/values.ts'
import { allChecks } from './checks.ts'

/** The codes of a probe that failed. Any other failure of its step says nothing of the change. */
export const VERDICTS = { chat: 'verify.chat', check: 'verify.check' }
export const isVerdict = (code: string): boolean => Object.values(VERDICTS).includes(code)

export const verifyDigest = ({ verify = {} }: Pick<Lifecycle, 'verify'>): string => digestOf(verify)

/** `verify` is no part of a revision, and yet an edit of it is a reason to try a spec that failed it again. */
export const failedAnotherVerify = ({ failed }: SandboxRecord, spec: Pick<Lifecycle, 'verify'>): boolean =>
  failed?.under !== undefined && failed.under !== verifyDigest(spec)

/** One chat message, or one check. */
export interface Probe {
  /** `chat`, or `check` and the name that the spec gives it. */
  label: string
  /** A digest of what it tests. Two specs' results can be compared only where it is the same. */
  subject: string
  check?: Check
}

/** Checks come first, since they cost nothing. What `desired` lacks is left out. */
export function probesFor(desired: Desired, { chat, checks = [] }: Lifecycle['verify'] = {}): Probe[] {
  if (desired.adopt) return []
  const named = (name: string): Check | undefined => allChecks(desired).find((each) => each.name === name)
  const probes = unique(checks).flatMap((name): Probe[] => {
    const check = named(`Check/${name}`) ?? named(name)
    return check ? [{ label: `check ${name}`, subject: digestOf([check.name, targetOf(check)]), check }] : []
  })
  if (!chat || !desired.manifest.chat) return probes
  return [...probes, { label: 'chat', subject: digestOf(['chat', targetOf(named('InferenceReachable'))]) }]
}

function targetOf(check: Check | undefined): unknown {
  if (check?.kind === 'command') return check.command
  if (check?.kind === 'telegram') return check.apiUrl
  return check?.kind === 'inference' ? check.baseUrl : ''
}

/** The probes of the last working spec that test the same as one of `desired`. */
export function comparableProbes(applied: Desired, desired: Desired, verify: Lifecycle['verify']): Probe[] {
  const subjects = probesFor(desired, verify).map(({ subject }) => subject)
  return probesFor(applied, verify).filter(({ subject }) => subjects.includes(subject))
}

/** The sort of a service that is down, overloaded or out of reach. Its symptoms vary from one request to the next. */
export const OUTAGE = 'an outage'
const OUTAGE_WORDS = /timed? ?out|connection (error|refused|reset)|unreachable|unavailable|overloaded|rate.?limit/i

/** `status` is the agent's own. The provider's, where the agent quotes it, says more. */
export function sortOfAnswer(status: number, said: string): string {
  const quoted = /(?:^|\b(?:HTTP|status|code):? )([45]\d\d)\b/i.exec(said)?.[1]
  if (!quoted && OUTAGE_WORDS.test(said)) return OUTAGE
  const code = Number(quoted ?? status)
  if (code >= 500 || code === 408 || code === 429) return OUTAGE
  return code >= 400 ? `HTTP ${code}` : 'an error'
}

/** Undefined for a check that passed. */
export function sortOfResult({ kind }: Check, { outcome, reason, detail }: CheckResult): string | undefined {
  // Slack opens one connection a minute, and the agent has just opened its own.
  if (outcome === 'ok' || (kind === 'slack' && reason === 'Limited')) return undefined
  if (outcome === 'transport' || reason === 'Limited' || reason === 'TimedOut') return OUTAGE
  return kind === 'command' ? detail : reason
}

export const earlierFault = (baseline: Baseline | undefined, { subject }: Fault): Fault | undefined =>
  baseline?.faults.find((each) => each.subject === subject)

/** A service that was failing excuses the same failure, and an outage. A new kind of refusal is the change's own. */
export function isExcused(baseline: Baseline | undefined, fault: Fault): boolean {
  const earlier = earlierFault(baseline, fault)
  return earlier !== undefined && [earlier.sort, OUTAGE].includes(fault.sort)
}
