import { spawn } from 'node:child_process'
import * as fs from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { RECENT_KILL, startMonitored } from '../../agents/guest/monitor.ts'
import { commandLine, identify, isAlive, membersOf, terminate } from '../../agents/system/processes.ts'
import { quoteLog } from '../../controller/engine/log-quote.ts'
import { folderWith } from '../support/folder.ts'
import { helperIn } from '../support/helper.ts'
import { until } from '../support/until.ts'

const node = (source) => [process.execPath, '-e', source]
const awaited = ({ call }) => call('await', { name: 'api', health: '/', startupMs: 60_000 })
const runFile = ({ root }, name) => join(root, 'run/sandkeeper-agent', name)

test("the record holds the agent's own PID, and the agent gets its words and variables as they are", async () => {
  const guest = helperIn()
  const words = ["it's", '$(false) `x` "y"', 'two\nlines', '', '*']
  const source = 'console.log(JSON.stringify([process.pid, process.argv.slice(1), Object.keys(process.env)]))'
  const record = await guest.launch([...node(source), ...words])
  const [pid, got, variables] = JSON.parse((await awaited(guest)).log)
  expect([pid, got]).toEqual([record.pid, words])
  expect(variables.filter((name) => /sandkeeper/i.test(name))).toEqual([])
})

test("nothing that looks for the agent's arguments finds its monitor, and a stop leaves nothing", async () => {
  const guest = helperIn()
  const { pid, monitor } = await guest.launch(['sleep', '612'])
  const members = () => membersOf([monitor.pid]).map((each) => each.pid)
  expect(members().filter((each) => commandLine(each).includes('612'))).toEqual([pid])
  await guest.call('stop', {})
  await until(() => members().length === 0)
  expect(await guest.inspect()).toMatchObject({ processes: {}, exits: {} })
  expect(fs.readdirSync(runFile(guest, '')).sort()).toEqual(['api.launch', 'api.log', 'lock'])
})

test.each([
  ['exit 75', 75],
  ['kill -INT $$', 130],
  ['kill -TERM $$', 143],
])('after "%s" the status is known, until the next launch', async (script, status) => {
  const guest = helperIn()
  const { monitor } = await guest.launch(['sh', '-c', script])
  expect(await awaited(guest)).toEqual({ outcome: 'exited', exit: { status, outOfMemory: false }, log: '' })
  expect((await guest.inspect()).exits).toEqual({ api: { status, outOfMemory: false } })
  await until(() => membersOf([monitor.pid]).length === 0)
  await guest.launch(['sleep', '600'])
  expect((await guest.inspect()).exits).toEqual({})
})

test('an agent outlives its monitor, and is still known and stopped', async () => {
  const guest = helperIn()
  const record = await guest.launch(['sleep', '600'])
  process.kill(record.monitor.pid, 'SIGKILL')
  expect((await guest.inspect()).processes).toMatchObject({ api: { pid: record.pid } })
  await guest.call('stop', {})
  expect(isAlive(record)).toBe(false)
})

test.each([
  [7, 0],
  [8, RECENT_KILL],
])("a kill is noted with whether the kernel's count of kills, once 7 and now %i, has risen", async (count, verdict) => {
  const cwd = folderWith({ counter: 'pgfault 1\noom_kill 7\n' })
  const [path, note, counter] = ['log', 'note', 'counter'].map((name) => join(cwd, name))
  const log = { path, fd: fs.openSync(path, 'a') }
  const child = await startMonitored({ command: ['tail', '-f', path], cwd, env: process.env, log, note, counter })
  fs.closeSync(log.fd)
  await child.release()
  await until(() => membersOf([child.monitor]).some(({ pid }) => commandLine(pid).startsWith('sleep')))
  fs.writeFileSync(counter, `pgfault 2\noom_kill ${count}\n`)
  process.kill(child.pid, 'SIGKILL')
  await until(() => membersOf([child.monitor]).length === 0)
  expect(fs.readFileSync(note, 'utf8')).toBe(`${child.monitor} 137 ${verdict}\n`)
})

test('the log is bounded while the agent runs, and its last lines can still be read', async () => {
  const guest = helperIn()
  const source = `fs.writeSync(1, ('x'.repeat(1023) + '\\n').repeat(20 << 10) + 'before\\n')
    process.on('SIGUSR2', () => console.log('after')); setInterval(() => {}, 1000)`
  const record = await guest.launch(node(source))
  const size = (name) => fs.statSync(runFile(guest, name), { throwIfNoEntry: false })?.size
  await until(() => size('api.log.1') === 8 << 20 && size('api.log') === 0)
  process.kill(record.pid, 'SIGUSR2')
  await until(() => size('api.log') === 'after\n'.length)
  expect((await guest.call('log', { name: 'api', lines: 2 })).text).toBe('before\nafter\n')
})

test('a failed start gives what this launch wrote, in whole lines, and nothing of an earlier one', async () => {
  const guest = helperIn()
  await guest.launch(node('fs.writeSync(2, "y".repeat(70_000) + "\\nfirst\\n")'))
  expect((await awaited(guest)).log).toBe('\nfirst\n')
  await guest.launch(['no-such-program'])
  expect((await awaited(guest)).log).toMatch(/^[^\n]*no-such-program[^\n]*not found\n$/)
})

test.each([
  ['its last six lines that say something', '1\n2\n3\n\n4\n  ^^^^\n5\r\n6\r7\n', '2 | 3 | 4 | 5 | 6 | 7'],
  ['no terminal codes', '\u001b[31mred\u001b[0m \u001b]0;title\u0007a\u202Eb\bc\td', 'red abc d'],
  ['no secret of ours, even in colours', 'key the-\u001b[1mknown-value', 'key [secret]'],
  ['no line of a secret that has several', '  second-line-of-key', '[secret]'],
  ['no token', `sk-${'a'.repeat(30)} https://u:word@h.test`, '[secret] https://u:[secret]@h.test'],
  [
    'nothing labelled as secret',
    'Bearer abcdefgh1 MY_TOKEN=abcdef "api_key": "abcdef"',
    'Bearer [secret] MY_TOKEN=[secret] "api_key": "[secret]"',
  ],
  ['no piece of a secret where a line is cut', `${'x'.repeat(235)}the-known-value`, `${'x'.repeat(235)}[secr...`],
  ['nothing of an empty log', '\n', ''],
])('a quote holds %s', (_, log, quote) => {
  expect(quoteLog(log, ['the-known-value', 'first-line\nsecond-line-of-key'])).toBe(quote)
})

/** A shell with a child, in a session of its own, and a record of it as earlier releases wrote them. */
async function launchedEarlier(guest, cwd = join(guest.root, 'sandbox')) {
  const { monitor, logFrom, ...record } = await guest.launch(['true'])
  const { pid } = spawn('sh', ['-c', 'sleep 600 & wait'], { cwd, detached: true, stdio: 'ignore' })
  await until(() => membersOf([pid]).length === 2)
  const members = membersOf([pid])
  onTestFinished(() => terminate(members))
  const rewrite = (change) => {
    fs.rmSync(runFile(guest, 'api.launch'))
    const content = JSON.stringify({ ...record, ...change })
    fs.writeFileSync(runFile(guest, 'api.launch'), content, { mode: 0o444 })
  }
  const leader = { pid, startTime: identify(pid).startTime }
  rewrite(leader)
  return { ...leader, rewrite }
}

const killed = async (agent) => (process.kill(agent.pid, 'SIGKILL'), until(() => !isAlive(agent)))

test('a record without a monitor is honoured, and its session is stopped', async () => {
  const guest = helperIn()
  const { pid } = await launchedEarlier(guest)
  expect((await guest.inspect()).processes).toMatchObject({ api: { pid } })
  await guest.call('stop', {})
  expect(membersOf([pid])).toEqual([])
})

test.each([
  ['this release', (guest) => guest.launch(['sh', '-c', 'sleep 600 & wait'])],
  ['an earlier one', launchedEarlier],
])('the child of a killed agent that %s launched is ended before the next launch', async (_, launch) => {
  const guest = helperIn()
  const agent = await launch(guest)
  const child = await until(() =>
    membersOf([agent.monitor?.pid ?? agent.pid]).find(({ pid }) => commandLine(pid) === 'sleep 600 '),
  )
  await killed(agent)
  expect(isAlive(child)).toBe(true)
  await guest.launch(['sleep', '601'])
  expect(isAlive(child)).toBe(false)
})

test("a stranger's session that has the recorded id is left, with its leader or without", async () => {
  const [led, leaderless] = [helperIn(), helperIn()]
  const [first, second] = [await launchedEarlier(led), await launchedEarlier(leaderless, '/')]
  first.rewrite({ pid: first.pid, startTime: `${first.startTime - 1}` })
  await killed(second)
  for (const guest of [led, leaderless]) await guest.launch(['sleep', '601'])
  expect([first, second].map(({ pid }) => membersOf([pid]).length)).toEqual([2, 1])
})
