// How OpenShell's program is run: for how long, and with which ssh.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test, vi } from 'vitest'
import { run } from '../../controller/util/run.ts'
import { applyInProcess } from '../support/in-process.ts'
import { echo } from '../support/project.ts'
import { standInProject } from '../support/stand-in-project.ts'

vi.mock('../../controller/util/run.ts', { spy: true })

test("each slow call outwaits OpenShell's own limit, to get its reason", async () => {
  const { p } = await standInProject(undefined, { KEY: 'the-value-of-the-key' })
  const credentials = { TOKEN: { fromEnv: 'KEY', hosts: ['a.example.com'] } }
  for (const spec of [{}, { running: false }, { credentials }]) {
    p.declare(echo('a', spec))
    await applyInProcess(p, async () => {})
  }
  const limits = { 'sandbox create': 1800 + 300, 'sandbox stop': 300, 'sandbox start': 300, 'provider attach': 30 }
  for (const [words, seconds] of Object.entries(limits)) {
    const [, , options] = vi.mocked(run).mock.calls.find(([, args]) => args.join(' ').includes(words))
    expect(options.timeoutMs, words).toBeGreaterThan(seconds * 1000)
  }
})

test("the ssh of a tunnel and of an upload reads none of the user's configuration", async () => {
  const { os, p } = await standInProject()
  const log = join(p.dir, 'ssh.log')
  p.write('bin/ssh', `#!/bin/bash\necho "$*" >> ${log}\nexec ${os.state.path('bin/ssh')} "$@"\n`, { mode: 0o755 })
  p.env.PATH = `${p.dir}/bin:${p.env.PATH}`
  p.declare(echo('a'))
  await p.apply()
  await p.run('snapshot', 'create', 'a')
  expect(await p.json('snapshot', 'restore', 'a', '--yes')).toMatchObject({ exitCode: 0 })
  expect(readFileSync(log, 'utf8').match(/.*ProxyCommand.*/g)).toEqual([
    expect.stringMatching(/^-\w*F\/dev\/null .* -L /),
    expect.stringMatching(/^-\w*F\/dev\/null .* -T sandbox /),
  ])
})
