import { chmodSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { Cli, openShellHost } from '../../controller/runtimes/openshell/cli.ts'
import { acquire } from '../../controller/state/lock.ts'
import { folderWith } from '../support/folder.ts'
import { must } from '../support/must.ts'

const TOKEN_FILE = 'openshell/gateways/lab/oidc_token.json'

// Like the real CLI, it refreshes a token that expires within 30 s, and rewrites the file in place without a lock.
const PROGRAM = `#!/bin/sh
cd "$XDG_CONFIG_HOME"
echo "$5" >> calls
if [ -f ${TOKEN_FILE} ] && [ $(($(date +%s) + 30)) -ge $(tr -cd 0-9 < ${TOKEN_FILE}) ]; then
  echo refresh >> calls
  sleep 0.3
  echo "{\\"expires_at\\": $(($(date +%s) + 3600))}" > ${TOKEN_FILE}
fi
`

function createCli(secondsToExpiry?) {
  const token = JSON.stringify({ expires_at: Math.floor(Date.now() / 1000) + secondsToExpiry })
  const directory = folderWith({ 'bin/openshell': PROGRAM, calls: '', ...(secondsToExpiry && { [TOKEN_FILE]: token }) })
  chmodSync(join(directory, 'bin/openshell'), 0o755)
  const env = { PATH: `${directory}/bin:${process.env.PATH}`, XDG_CONFIG_HOME: directory }
  const cli = new Cli(openShellHost(env), { runtime: 'openshell', gateway: 'lab', workspace: 'default' })
  return {
    tokenFile: join(directory, TOKEN_FILE),
    callConcurrently: () => Promise.all([1, 2, 3].map(() => must(cli.call(['list'])))),
    readCalls: () => readFileSync(join(directory, 'calls'), 'utf8').split('\n').filter(Boolean),
  }
}

test.each([-60, 10, 32])('concurrent calls share one refresh of a token that expires in %d s', async (seconds) => {
  const { callConcurrently, readCalls } = createCli(seconds)
  await callConcurrently()
  expect(readCalls()).toEqual(['status', 'refresh', 'list', 'list', 'list'])
})

test.each([3600, undefined])('no call is added where the time to expiry is %s', async (seconds) => {
  const { callConcurrently, readCalls } = createCli(seconds)
  await callConcurrently()
  expect(readCalls()).toEqual(['list', 'list', 'list'])
})

test("a refresh waits for another process's lock", async () => {
  const { tokenFile, callConcurrently, readCalls } = createCli(10)
  const release = await must(acquire(tokenFile, 1000))
  const calls = callConcurrently()
  await sleep(500)
  expect(readCalls()).toEqual([])
  release()
  await calls
  expect(readCalls().filter((call) => call === 'refresh')).toHaveLength(1)
})
