import { readdirSync, readFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { execa, execaSync } from 'execa'
import { expect, onTestFinished, test } from 'vitest'
import { parse, stringify } from 'yaml'
import { identify } from '../../agents/system/processes.ts'
import { renderMarkdown } from '../../controller/cli/output/markdown.ts'
import { startStandIn } from '../stand-in/index.ts'
import { folderWith } from '../support/folder.ts'
import { health, killTunnel, tunnelsOn } from '../support/net.ts'
import { BASE, echo, RANGES, testProject } from '../support/project.ts'

const ACTION = parse(readFileSync('action.yml', 'utf8'))

/** Runs the Action's script as the runner would. */
async function step(p, inputs) {
  const { env: variables, run } = ACTION.runs.steps.at(-1)
  const valueFor = (expression) => /inputs\.([\w-]+)/.exec(expression)[1]
  const given = Object.entries(variables).map(([name, value]) => [
    name,
    inputs[valueFor(value)] ?? ACTION.inputs[valueFor(value)].default,
  ])
  const [output, summary] = ['output', 'summary'].map((name) => (p.write(name, ''), join(p.dir, name)))
  const runner = {
    GITHUB_ACTIONS: 'true',
    GITHUB_ACTION_PATH: resolve('.'),
    GITHUB_WORKSPACE: p.dir,
    GITHUB_OUTPUT: output,
    GITHUB_STEP_SUMMARY: summary,
  }
  const env = { ...p.env, ...runner, RUNNER_TEMP: p.dir, RUNNER_TRACKING_ID: 'job-1', ...Object.fromEntries(given) }
  const child = execa('bash', ['-eo', 'pipefail', '-c', run], {
    cwd: p.dir,
    env,
    extendEnv: false,
    reject: false,
    all: true,
    detached: true,
  })
  const { exitCode, all } = await child
  return {
    exitCode,
    all,
    group: child.pid,
    outputs: readFileSync(output, 'utf8'),
    summary: readFileSync(summary, 'utf8'),
  }
}

test('the Action plans, applies and finds drift, and nothing that it starts belongs to the job', async () => {
  const os = await startStandIn()
  onTestFinished(os.close)
  const p = testProject({ env: os.env, hostSpec: { portRanges: RANGES } })
  p.declare(echo('a'))
  expect(await step(p, { command: 'plan', 'plan-file': 'plan.json' })).toMatchObject({
    exitCode: 0,
    outputs: expect.stringContaining('changes=true'),
    summary: expect.stringMatching(/\*\*Plan: 1 to create.*```diff\n\+ a \(create\)/s),
  })
  const applied = await step(p, { command: 'apply', 'plan-file': 'plan.json' })
  expect(applied).toMatchObject({ exitCode: 0, summary: expect.stringContaining('**Applied') })

  // The runner ends a job's process group, and every process that has its tracking id.
  for (const { pid } of [await health(BASE), ...(await tunnelsOn(BASE))]) {
    expect(identify(pid).session).not.toBe(applied.group)
    expect(readFileSync(`/proc/${pid}/environ`, 'utf8')).not.toContain('job-1')
  }
  expect(await step(p, { command: 'drift' })).toMatchObject({
    exitCode: 0,
    outputs: expect.stringContaining('changes=false'),
  })
  await killTunnel(BASE)
  expect((await step(p, { command: 'drift' })).exitCode).toBe(2)
})

test("a spec's error becomes an annotation, and its text is neither Markdown nor a command", async () => {
  const p = testProject()
  const text = '```\n::error::x ##[warning]y <img> @team\n````'
  p.write('specs/a,b.yaml', stringify(echo('a', { [text]: 1 })))
  const invalid = await step(p, { command: 'validate' })
  expect(invalid.exitCode).toBe(1)
  expect(invalid.all.match(/^\s*::.*?::/gm)).toEqual([
    '::error file=specs/a%2Cb.yaml,line=7,col=3,title=spec.unknown-key::',
  ])

  p.write('specs/a,b.yaml', stringify(echo('a', { agentConfig: { note: text } })))
  const planned = await step(p, { command: 'plan' })
  for (const { all, summary } of [invalid, planned]) {
    expect(all).not.toContain('##[')
    expect(summary).toContain('@team')
    expect(summary.replace(/^(`{5})\w+\n.*?^\1$/gms, '')).not.toMatch(/@team|<img|`/)
  }
})

test('a plan too long for a comment is cut, and says so', () => {
  const markdown = renderMarkdown({ summary: 'Plan', diff: '+ a line\n'.repeat(20_000).trim() }, [])
  expect([markdown.length < 65_536, markdown.split('\n').at(-1)]).toEqual([
    true,
    '15556 more lines are left out; `-o json` has all.',
  ])
})

test.skipIf(execaSync('actionlint', ['-version'], { reject: false }).failed)(
  'actionlint accepts the workflows and the Action',
  async () => {
    const workflows = readdirSync('docs/examples/workflows').map((file) => [
      `.github/workflows/${file}`,
      readFileSync(`docs/examples/workflows/${file}`, 'utf8').replaceAll('YOUR-ORG/sandkeeper@main', './'),
    ])
    const cwd = folderWith({
      ...Object.fromEntries(workflows),
      'action.yml': readFileSync('action.yml'),
      '.git/HEAD': '',
    })
    const { all } = await execa('actionlint', ['-verbose'], { cwd, all: true, reject: false })
    expect(all).toContain('Found 0 errors in 3 files')
  },
)
