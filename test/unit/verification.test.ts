import { expect, test } from 'vitest'
import { quoteAnswer } from '../../controller/engine/log-quote.ts'
import { allChecks } from '../../reconcilers/compare/checks.ts'
import { OUTAGE, probesFor, sortOfAnswer, sortOfResult } from '../../reconcilers/compare/verification.ts'
import { buildDesired } from '../../reconcilers/spec/build-desired.ts'
import { checkSandbox } from '../../reconcilers/spec/check-sandbox.ts'
import { load } from '../model/host.ts'
import { INFERENCE } from '../plans/situation.ts'

// All but the last two are the words of real Hermes and OpenClaw.
test.each([
  [200, 'HTTP 404: The model `mock` does not exist', 'HTTP 404'],
  [200, 'HTTP 401: Incorrect API key provided', 'HTTP 401'],
  [200, 'API call failed after 3 retries: HTTP 503: The service is unavailable', OUTAGE],
  [200, 'API call failed after 3 retries: Connection error.', OUTAGE],
  [404, '404 The model `mock` does not exist', 'HTTP 404'],
  [400, '400 The service is unavailable', 'HTTP 400'],
  [502, 'upstream provider error', OUTAGE],
  [408, 'upstream provider timeout', OUTAGE],
  [200, 'HTTP 429: slow down', OUTAGE],
  [200, 'there is no llama 405 here', 'an error'],
])('status %i with "%s" is %s', (status, said, sort) => expect(sortOfAnswer(status, said)).toBe(sort))

test.each([
  ['slack', 'functional', 'Limited', undefined],
  ['slack', 'functional', 'Refused', 'Refused'],
  ['inference', 'functional', 'Limited', OUTAGE],
  ['telegram', 'transport', 'Unreachable', OUTAGE],
  ['command', 'functional', 'Failed', 'exit status 3'],
])('a %s check that is %s: %s counts as %s', (kind, outcome, reason, sort) =>
  expect(sortOfResult({ kind }, { outcome, reason, detail: 'exit status 3' })).toBe(sort),
)

test('every check of a sandbox can be named, and is then run', () => {
  const channel = (name) => ({ botToken: { fromEnv: name }, allowAll: true })
  const spec = {
    inference: { ...INFERENCE, fallback: [{ model: 'n' }] },
    channels: { slack: { ...channel('S'), appToken: { fromEnv: 'A' } }, telegram: channel('T'), discord: channel('D') },
    checks: { mail: { command: ['true'] } },
  }
  const desired = buildDesired(load('a', spec), { place: {}, secret: () => ({}) })
  const verify = { checks: allChecks(desired).map(({ name }) => name.replace('Check/', '')) }
  expect(verify.checks).toHaveLength(6)
  expect(checkSandbox(load('a', { ...spec, verify })).filter(({ path }) => path[0] === 'verify')).toEqual([])
  expect(probesFor(desired, verify).map(({ check }) => check)).toEqual(allChecks(desired))
})

test("an answer keeps a model's name, loses what may be a secret, and is bounded", () => {
  const said = 'no claude-sonnet-4-5-20250929 for hunter22 or a1b2c3d4e5f6a1b2c3d4e5f6a1'
  expect(quoteAnswer(said, ['hunter22'])).toBe('no claude-sonnet-4-5-20250929 for [secret] or [secret]')
  expect(quoteAnswer(`${'long '.repeat(40)}\n`.repeat(50), [])).toHaveLength(403)
})
