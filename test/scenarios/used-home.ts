import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { hermes } from '../../agents/catalog/hermes/manifest.ts'
import { matcher } from '../../agents/shared/glob.ts'
import { kinds } from '../support/project.ts'
import { until } from '../support/until.ts'

/** The differences of docs/snapshot-contents.md that apply here: runtime files, and what Hermes writes as it runs. */
const mayDiffer = matcher(
  [...hermes.manifest.runtimeFiles, 'logs/*', 'state.db*', 'response_store.db*', 'kanban.db*']
    .concat('channel_directory.json', 'cron/ticker_*', 'cron/executions.db*', 'state/*')
    .map((path) => `.hermes/${path}`),
)

/** Every path of the workspace, with its type, its mode, and its checksum or target. */
const LIST = `find . -mindepth 1 -printf '%P\\t%y %m %l\\n'; find . -type f -exec sha256sum {} + | sed -E 's|^(\\w+)  ./(.*)|\\2\\t\\1|'`

const STOCK_CONFIG = `from hermes_cli.config import DEFAULT_CONFIG
from ruamel.yaml import YAML
import sys
print('# The settings that Hermes comes with')
YAML().dump(DEFAULT_CONFIG, sys.stdout)`

const USE = `set -e
export HERMES_HOME="$PWD/.hermes"
python="$(dirname "$(readlink -f "$(command -v hermes)")")/python"
[ -x "$python" ] || python=/opt/hermes/.venv/bin/python
"$python" -c "${STOCK_CONFIG}" > .hermes/config.yaml
hermes cron create --name digest '0 9 1 1 *' 'Sum up the year'
echo '# Findings' > report.md
mkdir -p .hermes/skills/mine/node_modules/jsonwebtoken .hermes/backups
cd .hermes/skills/mine
printf -- '---\\nname: mine\\ndescription: Signs things\\n---\\n' > SKILL.md
echo '{"dependencies": {"jsonwebtoken": "^9.0.2"}}' | tee package.json package-lock.json node_modules/jsonwebtoken/package.json
printf '#!/bin/sh\\n' > run; chmod 750 run; ln -s /usr/bin/python3 python
mkdir -m 2775 shared
"$python" -m venv --without-pip .venv
echo zip > ../../backups/old.zip
echo OTHER_API_KEY=only-in-the-live-home-1 >> ../../.env`

/** Whether a child of the process has these words in its command line. */
function runs(pid, words) {
  try {
    const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean)
    return children.some((child) => readFileSync(`/proc/${child}/cmdline`, 'utf8').includes(words.join('\0')))
  } catch {
    return false
  }
}

export function usedHomeScenario(stage) {
  test('a Hermes home in use goes through an edit, a snapshot, a restore and a replace that dies in its delete', async () => {
    const p = stage.testProject()
    const declare = (spec) => p.declare(stage.hermes('used', spec))
    const config = () => p.sh('used', 'cat .hermes/config.yaml')
    const tree = async () => {
      const lines = (await p.sh('used', LIST)).split('\n')
      return lines.filter((line) => !mayDiffer(line.split('\t')[0])).sort()
    }
    const conversations = async () => {
      const headers = { authorization: `Bearer ${(await p.run('key', 'used')).stdout}`, connection: 'close' }
      const reply = await fetch(`http://127.0.0.1:${p.registry().used.ports.api}/api/sessions`, { headers })
      return (await reply.json()).data
    }

    declare({})
    await p.apply()
    await p.sh('used', USE)
    // This puts the spec's keys back into the stock configuration.
    await p.apply()
    for (const words of ['the first talk', 'the second talk']) await p.run('chat', 'used', words)
    const stock = await config()
    expect(stock).toMatch(/^ {2}cwd: \.$.*^ {2}record_key: ctrl\+b$/ms)

    const agentConfig = { timezone: 'Europe/Berlin' }
    declare({ agentConfig })
    await p.apply()
    expect((await config()).replace(/^timezone: .?Europe\/Berlin.?$/m, "timezone: ''")).toBe(stock)
    const before = [await tree(), await conversations()]
    expect(JSON.stringify(before)).toMatch(/cron\/jobs.json.*\.venv\/bin\/python.*the first talk/)
    expect(await p.json('snapshot', 'create', 'used')).toMatchObject({ exitCode: 0, problems: [] })

    await p.run('chat', 'used', 'after the snapshot')
    await p.sh(
      'used',
      'rm report.md; cd .hermes; rm cron/jobs.json skills/mine/package-lock.json; touch skills/mine/later',
    )
    expect(await p.json('snapshot', 'restore', 'used', '--yes')).toMatchObject({ exitCode: 0 })
    expect([await tree(), await conversations()]).toEqual(before)

    const { id, image } = p.registry().used.sandbox
    p.write('specs/next/Dockerfile', `FROM ${image.tag}\nLABEL release=next\n`)
    declare({ agentConfig, image: { build: 'next' } })
    const run = p.spawn(['reconcile', '--allow-replace'])
    await until(() => runs(run.pid, ['sandbox', 'delete']) || run.nodeChildProcess.exitCode !== null, 600_000, 1)
    run.kill('SIGKILL')
    expect(await run).toMatchObject({ signal: 'SIGKILL' })
    expect(kinds(await p.apply('--allow-replace'))).not.toContain('workspace.save')
    expect(p.registry().used.sandbox.id).not.toBe(id)
    expect([await tree(), await conversations()]).toEqual(before)
    expect((await p.run('chat', 'used', 'still there?')).stdout).toBe('mock answer')
  })
}
