// Hermes's default release, on the image in SANDKEEPER_LIVE_HERMES_IMAGE.
import { readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { execa } from 'execa'
import { describe, expect, onTestFinished, test } from 'vitest'
import { parse } from 'yaml'
import { keyFor } from '../mocks/services.ts'
import { drainTest } from '../scenarios/hermes-stops.ts'
import { useVendors } from '../scenarios/services.ts'
import { readerOf } from '../scenarios/tutorial.ts'
import { codes } from '../support/project.ts'
import { useProject } from '../support/stage.ts'
import { useLiveStage } from './stage.ts'

const stage = useLiveStage()
const NAME = 'upstream'

describe("the README's commands", () => {
  const vendors = useVendors(stage)

  test('take Hermes 1.0.8 from nothing to a chat, and a second run has no steps', async () => {
    const p = stage.testProject()
    p.env.ANTHROPIC_API_KEY = keyFor('api.anthropic.com')
    const run = readerOf(p)
    const commands = readFileSync('README.md', 'utf8').match(/^sandkeeper (init|reconcile|chat)\b.*/gm)
    expect(commands.map((command) => command.split(' ')[1])).toEqual(expect.arrayContaining(['init', 'reconcile']))
    for (const command of commands) {
      // `init` asks its questions only on a terminal, which `script` gives it.
      const isInteractive = /^sandkeeper init *(#|$)/.test(command)
      await run(isInteractive ? `printf '\\nanthropic\\nfirst\\n' | script -qec 'sandkeeper init' /dev/null` : command)
    }
    const { spec } = parse(readFileSync(join(p.dir, 'fleet/specs/assistant.yaml'), 'utf8'))
    expect(spec).toMatchObject({ agent: 'hermes', image: { version: 'v1.0.8' } })
    expect(await run("sandkeeper chat assistant 'Hello'")).toBe('mock answer')
    expect(vendors().services.chats.at(-1)).toMatchObject({ host: 'api.anthropic.com', model: 'first' })
    expect(await p.apply('fleet/specs')).toMatchObject({ steps: [], problems: [] })
  })
})

describe('Hermes 1.0.8 with a keyed model on http://', () => {
  const p = useProject(stage)
  const declare = (model) =>
    p.declare(stage.hermes(NAME, { inference: { ...stage.inference, model }, verify: { chat: true } }))
  const listSnapshot = async () => {
    const { snapshots, problems } = await p.json('snapshot', 'create', NAME)
    expect(problems).toEqual([])
    const [{ file }] = snapshots
    return { file, paths: (await execa('tar', ['-tzf', file])).stdout.split('\n') }
  }

  test('chats, with updates and keyless search turned off, and a second run has no steps', async () => {
    declare('mock')
    await p.apply()
    expect((await p.run('chat', NAME, 'hello')).stdout).toBe('mock answer')
    expect(await p.apply()).toMatchObject({ steps: [], problems: [] })
    expect(await p.condition(NAME, 'InferenceReachable')).toMatchObject({ status: 'True' })
    expect(parse(await p.sh(NAME, 'cat .hermes/config.yaml'))).toMatchObject({
      updates: { check: false },
      plugins: { auto_apply: false, auto_update_check_hours: 0 },
      web: { keyless_fallback: false, keyless_rescue: false },
    })
  })

  test("its image has a numeric user and not upstream's volume", async () => {
    const { tag } = p.registry()[NAME].sandbox.image
    const config = JSON.parse((await stage.engine(['image', 'inspect', '--format', '{{json .Config}}', tag])).stdout)
    expect([config.User, config.Volumes ?? {}, config.Cmd]).toEqual(['1001:1001', {}, ['/bin/bash']])
  })

  test('a snapshot holds no reserve file, socket or installation, and reports none', async () => {
    const { file, paths } = await listSnapshot()
    expect(paths).toContain('data/state.db')
    expect(
      paths.filter((path) => /^data\/(.disk_reserve|spawn-ledger|cache\/scratch|installs|tools)/.test(path)),
    ).toEqual([])
    const { warnings, leftOut } = JSON.parse((await execa('tar', ['-xzOf', file, 'sandkeeper.json'])).stdout)
    expect([warnings, leftOut.filter((entry) => !entry.includes('credential'))]).toEqual([[], []])
    expect(statSync(file).size).toBeLessThan(10 << 20)
  })

  test("a snapshot holds nothing from upstream's list of credential paths", async () => {
    const script = 'from hermes_cli.profiles import PROFILE_CREDENTIAL_PATHS as paths; print(*paths, sep="\\n")'
    const listed = (await p.sh(NAME, `/opt/hermes/.venv/bin/python -c '${script}'`)).split('\n')
    expect(listed).toEqual(expect.arrayContaining(['vault', 'proxy_token']))
    const stores = ['.hermes', '.hermes/profiles/other'].flatMap((home) => listed.map((path) => `${home}/${path}`))
    // Each gets a file with a marker in its name or content. The agent's own files stay as they are.
    const plant = `for path in ${stores.join(' ')} .local/state/hermes; do
      mkdir -p "$(dirname "$path")"
      if [ -d "$path" ]; then echo planted >"$path/planted"; elif [ ! -e "$path" ]; then echo '#planted' >"$path"; fi
      if [ -d "$path" ]; then echo "$path/planted"; elif grep -qx '#planted' "$path"; then echo "$path"; fi
    done`
    const planted = (await p.sh(NAME, plant)).split('\n')
    onTestFinished(() => p.sh(NAME, `rm -rf ${planted.join(' ')} .hermes/profiles`))
    const { paths } = await listSnapshot()
    const saved = paths.map((path) => path.replace(/^data\//, '.hermes/').replace(/^workspace\//, ''))
    expect(saved).toContain('.hermes/config.yaml')
    expect([...stores, ...planted].filter((path) => saved.includes(path))).toEqual([])
  })

  drainTest(() => ({ p, name: NAME, model: stage.model }))

  test('a wrong model name is rolled back three times in a row', async () => {
    stage.model.models = ['mock']
    onTestFinished(() => void (stage.model.models = undefined))
    const { applied } = p.registry()[NAME]
    for (const model of ['wrong-1', 'wrong-2', 'wrong-3']) {
      declare(model)
      expect(codes(await p.json('reconcile'))).toEqual(['verify.chat', 'spec.stalled'])
      const failed = { message: expect.stringContaining(model) }
      expect(p.registry()[NAME]).toMatchObject({ applied: { revision: applied.revision }, failed })
      expect((await p.run('chat', NAME, `hello after ${model}`)).stdout).toBe('mock answer')
    }
  }, 1_800_000)

  test('the same image by reference reaches its model', async () => {
    const other = stage.testProject()
    const image = p.registry()[NAME].sandbox.image.tag
    other.declare(
      stage.hermes('referenced', {
        image,
        heal: { startup: '5m' },
        verify: { chat: true, checks: ['InferenceReachable'] },
      }),
    )
    await other.apply()
    expect((await other.run('chat', 'referenced', 'hello')).stdout).toBe('mock answer')
  })
})
