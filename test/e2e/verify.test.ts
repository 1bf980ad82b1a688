import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { killDuring } from '../support/kill.ts'
import { agent, BASE, codes, echo, kinds, sandbox, testProject } from '../support/project.ts'
import { standInProject } from '../support/stand-in-project.ts'

const TOKEN = 'the-mail-password'
const FETCHED = 'Zm9vYmFy0123456789abcdefGHIJKLMN'
const MAIL = `[ "$MAILBOX" = inbox ] || { echo "no mailbox $MAILBOX for $TOKEN, ${FETCHED}" >&2; exit 3; }`
const mailing = (MAILBOX) =>
  echo('a', {
    env: { MAILBOX, TOKEN: { fromEnv: 'TOKEN' } },
    checks: { mail: { command: ['sh', '-c', MAIL] } },
    heal: { interval: '100ms' },
    verify: { chat: true, checks: ['mail'] },
  })

test('a saved plan whose check fails is rolled back, with what the check wrote and without secrets', async () => {
  const { p } = await standInProject(undefined, { TOKEN })
  p.declare(mailing('inbox'))
  expect(kinds(await p.apply())).toContain('agent.verify')
  const { applied } = p.registry().a

  p.declare(mailing('inbx'))
  await p.plan('--out', 'plan.json')
  const result = await p.json('apply', 'plan.json')
  expect([result.exitCode, codes(result)]).toEqual([1, ['verify.check', 'spec.stalled']])
  const message = 'check mail failed: exit status 3: no mailbox inbx for [secret], [secret]'
  expect(p.registry().a).toMatchObject({ applied, failed: { message } })
  expect((await p.condition('a', 'Stalled')).message).toContain(message)
  const written = [...p.transcript, readFileSync(join(p.state, 'events.jsonl'), 'utf8')].join()
  expect([written.includes(TOKEN), written.includes(FETCHED)]).toEqual([false, false])

  await p.run('chat', 'a', 'hello')
  expect(await p.sh('a', 'cat $R/sandbox/.echo/memory.jsonl')).toBe('"hello"')
})

/** An agent that treats a chat as its variable MOOD says. */
const MOODY = `require('http').createServer((request, response) => {
  const { MOOD } = process.env
  const content = MOOD === 'blank' ? ' ' : 'OK'
  if (request.method === 'GET' || ['well', 'blank'].includes(MOOD)) response.end(JSON.stringify({ choices: [{ message: { content } }] }))
  if (request.method === 'POST' && MOOD === 'dies') process.exit(1)
  if (request.method === 'POST' && MOOD === 'raves') response.writeHead(400).end('\\x1b[31mno '.repeat(9000))
}).listen(process.env.PORT, '127.0.0.1')`
const api = { command: ['node', '-e', MOODY], env: { PORT: '{{port}}' }, health: '/', range: `${BASE}-${BASE + 9}` }
const MANIFEST = { home: '/sandbox/moody', processes: { api } }
const moody = (MOOD) => [
  agent('moody', { ...MANIFEST, chat: { path: '/chat' } }),
  sandbox('a', { agent: 'moody', env: { MOOD }, verify: { chat: true, timeout: MOOD === 'hangs' ? '2s' : '1m' } }),
]

test('an agent that is blank, dies, raves or hangs is rolled back, also after a kill during the probe', async () => {
  const p = testProject()
  p.declare(...moody('well'))
  await p.apply()
  const { applied } = p.registry().a
  for (const [mood, said] of [
    ['blank', /the answer is empty$/],
    ['dies', /the agent exited, or closed the connection$/],
    ['raves', /the agent reports an error: (no ){80}\.\.\.$/],
    ['hangs', /no answer within 2 s$/],
  ]) {
    p.declare(...moody(mood))
    if (mood === 'hangs') await killDuring(p, 'a', ['reconcile'], ['agent.verify'])
    expect(codes(await p.json('reconcile'))).toEqual(['verify.chat', 'spec.stalled'])
    expect(p.registry().a).toMatchObject({ applied, failed: { message: expect.stringMatching(said) } })
  }
  expect((await p.run('chat', 'a', 'hello')).stdout).toBe('OK')
})

test('a first spec that fails says that it stays in place', async () => {
  const p = testProject()
  p.declare(...moody('blank'))
  const { problems } = await p.json('reconcile')
  const stays = expect.stringContaining('nothing to roll back to, and stays in place: chat failed: the answer is empty')
  expect(problems).toMatchObject([{ code: 'verify.chat' }, { code: 'spec.stalled', message: stays }])
  expect(await p.condition('a', 'Stalled')).toMatchObject({ status: 'True', reason: 'Unverified', message: stays })
})

test('validate names the line of what cannot be verified', async () => {
  const p = testProject({ hostSpec: {} })
  p.declare(
    agent('silent', { ...MANIFEST, image: 'x' }),
    sandbox('a', { agent: 'silent', verify: { chat: true } }),
    echo('b', { checks: { mail: { command: ['true'] } }, verify: { checks: ['mail', 'mial'] } }),
    echo('c', { verify: { checks: ['InferenceReachable'] } }),
    echo('d', { adopt: true, verify: { checks: ['none'] } }),
  )
  const lines = readFileSync(join(p.dir, 'specs/fleet.yaml'), 'utf8').split('\n')
  const { problems } = await p.json('validate')
  expect(problems.map(({ code, line, message }) => [code, lines[line - 1].trim(), message])).toEqual([
    ['spec.unsupported', 'chat: true', expect.stringContaining('Set chat in the Agent document')],
    ['spec.unknown-check', '- mial', expect.stringContaining('Did you mean "mail"?')],
    ['spec.unknown-check', '- InferenceReachable', expect.stringContaining('Declare it under checks')],
    ['adopt.ignored', 'verify:', expect.stringContaining('Remove the field')],
  ])
})
