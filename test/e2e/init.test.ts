import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { execa } from 'execa'
import { expect, test } from 'vitest'
import { parse } from 'yaml'
import { builtInAgents } from '../../agents/catalog/index.ts'
import { modelProviders } from '../../agents/catalog/services/index.ts'
import { loadSpecs } from '../../controller/sources/specs/load.ts'
import { starterSpecs } from '../../controller/sources/specs/starter.ts'
import { folderWith } from '../support/folder.ts'
import { CLI } from '../support/project.ts'

const specIn = (folder) => parse(readFileSync(join(folder, 'specs/assistant.yaml'), 'utf8')).spec
const options = (cwd) => ({ cwd, env: { PATH: process.env.PATH, HOME: cwd }, extendEnv: false, reject: false })

async function init(...args) {
  const folder = folderWith({})
  return { folder, ...(await execa(process.execPath, [CLI, 'init', ...args], { ...options(folder), stdin: 'ignore' })) }
}

/** `script` gives the command a terminal. */
async function onTerminal(flags, ...answers) {
  const folder = folderWith({})
  const command = `'${process.execPath}' '${CLI}' init ${flags}`
  const input = answers.join('')
  return { folder, ...(await execa('script', ['-qec', command, '/dev/null'], { ...options(folder), input })) }
}

test('every agent with every provider is a valid spec, on both runtimes', async () => {
  for (const runtime of ['openshell', 'local']) {
    const starters = [...builtInAgents.keys()].flatMap((agent) =>
      Object.keys(modelProviders).map((provider) => ({
        name: `${agent}-${provider}`,
        runtime,
        agent,
        inference: { provider, model: 'm' },
      })),
    )
    const { problems, sandboxes } = await loadSpecs([folderWith(Object.assign({}, ...starters.map(starterSpecs)))])
    expect([problems, sandboxes.length]).toEqual([[], starters.length])
  }
})

test.each(['qwen3:8b', '3.10', 'null', '#x', '@cf/a"b', '{a}'])('the model %s stays that text', (model) => {
  const specs = starterSpecs({ name: 'a', runtime: 'local', agent: 'hermes', inference: { provider: 'ollama', model } })
  expect(parse(specs['a.yaml']).spec.inference).toEqual({ provider: 'ollama', model })
})

test.each([
  ['openshell', { version: 'v1.0.8' }],
  ['local', undefined],
])('on the %s runtime, the image of Hermes is %j', (runtime, image) => {
  expect(parse(starterSpecs({ name: 'a', runtime, agent: 'hermes' })['a.yaml']).spec.image).toEqual(image)
})

test('flags give the spec, and the output names the key to set', async () => {
  const { folder, stdout } = await init(
    '--agent',
    'openclaw',
    '--provider',
    'anthropic',
    '--model',
    'm',
    '--context-length',
    '200000',
  )
  expect(stdout).toContain('Set ANTHROPIC_API_KEY, and run: sandkeeper reconcile specs')
  expect(specIn(folder)).toMatchObject({
    agent: 'openclaw',
    image: { version: '2026.9.6' },
    verify: { chat: true },
    inference: { provider: 'anthropic', model: 'm', contextLength: 200_000, apiKey: { fromEnv: 'ANTHROPIC_API_KEY' } },
  })
})

test.each([
  ['--provider antropic --model m', 'Did you mean "anthropic"?'],
  ['--provider openai', 'Add --model NAME.'],
  ['--provider openai --model m --context-length 100', 'at least 1024'],
  ['--agent openclaw --provider openai --model m --context-length 2048', '4000'],
])('%s writes nothing', async (flags, words) => {
  const { folder, exitCode, stderr } = await init(...flags.split(' '))
  expect([exitCode, stderr, existsSync(join(folder, 'specs'))]).toEqual([1, expect.stringContaining(words), false])
})

test("a second spec gets its folder's runtime, and no local Host is put beside specs for OpenShell", async () => {
  const again = (folder, flags) =>
    execa(process.execPath, [CLI, 'init', '--name', 'b', ...flags.split(' ')], options(folder))
  const { folder: isolated } = await init()
  expect(await again(isolated, '--runtime local')).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('isolation'),
  })
  expect(existsSync(join(isolated, 'specs/_host.yaml'))).toBe(false)

  for (const flags of ['--runtime local', '--provider openai --model m']) {
    const { folder } = await init('--runtime', 'local')
    expect((await again(folder, flags)).exitCode).toBe(0)
    expect(readFileSync(join(folder, 'specs/b.yaml'), 'utf8')).not.toContain('placeholder')
  }
})

const hasScript = existsSync('/usr/bin/script')

test.skipIf(!hasScript)('on a terminal it asks for what it lacks, until an answer will do', async () => {
  const { folder, stdout, exitCode } = await onTerminal('--model m', '\n', 'gemeni\n', 'gemini\n')
  expect([exitCode, stdout]).toEqual([0, expect.stringContaining('Did you mean "gemini"?')])
  expect(specIn(folder)).toMatchObject({ agent: 'hermes', inference: { provider: 'gemini', model: 'm' } })
})

test.skipIf(!hasScript)('the end of input cancels the questions', async () => {
  const { folder, stdout, exitCode } = await onTerminal('', 'openclaw\n')
  expect([exitCode, stdout, existsSync(join(folder, 'specs'))]).toEqual([
    1,
    expect.stringContaining('cancelled'),
    false,
  ])
})
