import { err, ok, okAsync, safeTry } from 'neverthrow'
import {
  comparableProbes,
  earlierFault,
  isExcused,
  type Probe,
  probesFor,
  VERDICTS,
} from '../../../../reconcilers/compare/verification.ts'
import type { Fault } from '../../../../reconcilers/model/baseline.ts'
import { problem } from '../../../../reconcilers/model/problem.ts'
import { recordEvent } from '../../../state/events.ts'
import type { AsyncResult } from '../../../util/result.ts'
import { knownSecrets } from '../../known-secrets.ts'
import { quoteAnswer } from '../../log-quote.ts'
import { type ProbeFailure, runProbe } from '../../probes.ts'
import type { EffectContext, Effects } from '../effect.ts'

const REMEMBERED = "the probe's conversation could not be deleted"

export const verificationEffects: Effects<'agent.baseline' | 'agent.verify'> = {
  'agent.baseline': (_, io) =>
    safeTry(async function* () {
      const { deps, name, target, view } = io
      const desired = view.revisions.applied
      if (!desired || !view.record.applied) return ok()
      const before = { ...target, desired, ports: view.record.applied.ports }
      const faults: Fault[] = []
      for (const probe of comparableProbes(desired, target.desired, target.verify)) {
        const { failure, remembered } = yield* runProbe(deps, before, probe)
        if (remembered) io.tell(REMEMBERED)
        if (!failure) continue
        faults.push({ subject: probe.subject, sort: failure.sort })
        io.tell(`${probe.label} fails already: ${yield* describe(failure, io)}`)
      }
      const baseline = { for: target.revision, at: deps.clock.now(), faults }
      return deps.store.registry.update(name, (record) => record && { ...record, baseline })
    }),

  'agent.verify': (_, io) =>
    safeTry(async function* () {
      for (const probe of probesFor(io.target.desired, io.target.verify)) {
        const { failure, remembered } = yield* runProbe(io.deps, io.target, probe)
        if (remembered) io.tell(REMEMBERED)
        if (failure) yield* judge(probe, failure, io)
      }
      return ok()
    }),
}

/** Succeeds, with a note and an event, only for a failure that the baseline excuses. */
function judge({ label, subject, check }: Probe, failure: ProbeFailure, io: EffectContext): AsyncResult<void> {
  const { deps, name, target, view } = io
  const { baseline } = view.record
  const fault = { subject, sort: failure.sort }
  return safeTry(async function* () {
    const said = `${label} failed: ${yield* describe(failure, io)}`
    if (!isExcused(baseline, fault)) {
      const earlier = earlierFault(baseline, fault)
      const message = earlier ? `${said} (before the change it failed in another way: ${earlier.sort})` : said
      return err(problem(check ? VERDICTS.check : VERDICTS.chat, message, `See: sandkeeper logs ${name}`))
    }
    const message = `the change is kept untested, since ${label} was failing before it`
    io.tell(`${message}; ${said}`)
    const event = { sandbox: name, kind: 'verify.excused', message, reason: said, commit: target.commit }
    await recordEvent(deps.store.disk, deps.clock.now(), event)
    return ok()
  })
}

function describe({ what, said }: ProbeFailure, { deps, runtime, name, secrets }: EffectContext): AsyncResult<string> {
  if (!said) return okAsync(what)
  return knownSecrets(deps, runtime, name)
    .map((known) => quoteAnswer(said, [...known, ...secrets.values()]))
    .map((quote) => (quote ? `${what}: ${quote}` : what))
    .orElse(() => ok(what))
}
