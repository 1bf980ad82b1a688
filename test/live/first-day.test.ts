import { join } from 'node:path'
import { execa } from 'execa'
import { expect, test } from 'vitest'
import { presetScenario } from '../scenarios/presets.ts'
import { endAfterTest, readerOf, tutorialCommands } from '../scenarios/tutorial.ts'
import { HERMES_BIN } from '../stand-in/index.ts'
import { until } from '../support/until.ts'
import { expectDashboardFromLaptop } from './laptop.ts'
import { useLiveStage } from './stage.ts'

/** A folder with the files of HuggingFaceTB/SmolLM2-135M-Instruct. */
const MODEL_FOLDER = process.env.SANDKEEPER_LIVE_MODEL

/** A line of Ollama's log. */
const CHAT_ANSWERED = /\| 200 \|.*POST +"\/v1\/chat\/completions"/

const stage = useLiveStage()

presetScenario(stage)

test.skipIf(!MODEL_FOLDER)(
  "the tutorial's five commands with a real Ollama, the dashboard from a laptop, and the local runtime",
  async () => {
    const p = stage.testProject()
    const { stdout: real } = await execa('sh', ['-c', 'command -v ollama'])
    // The lab has no way to Ollama's library, so a pull imports the folder.
    p.write('Modelfile', `FROM ${MODEL_FOLDER}\n`)
    const script = `#!/bin/sh
[ "$1" = pull ] && exec ${real} create "$2" -f ~/Modelfile
echo $$ >~/ollama-\${OLLAMA_HOST:-default}.pid && exec ${real} "$@"
`
    p.write('bin/ollama', script, { mode: 0o755 })
    const run = readerOf(p)
    const [init, serve, pull, reconcile, chat] = tutorialCommands().toChat.map((each) =>
      each.replace('qwen3:8b', 'smollm2'),
    )
    const faults = async () => {
      const { checks } = await p.json('doctor', 'fleet/specs')
      const { reason, message } = await p.condition('assistant', 'InferenceReachable')
      return [checks.find(({ check }) => check === 'model').message, reason, message]
    }

    const [, at] = /OLLAMA_HOST=(\S+)/.exec(await run(`${init} --context-length 8192`))
    for (const address of ['default', at]) endAfterTest(join(p.dir, `ollama-${address}.pid`))
    await run(`sed -i 's/api: auto/&\\n    dashboard: auto/' specs/assistant.yaml`)
    await run(reconcile)
    const naming = (words, reason, fix) => [expect.stringContaining(words), reason, expect.stringContaining(fix)]
    expect(await faults()).toEqual(naming('not running', 'ServerNotRunning', `OLLAMA_HOST=${at} `))

    // As Ollama's installer leaves it: on loopback.
    await run('ollama serve >~/default.log 2>&1 & true')
    await until(() => fetch('http://127.0.0.1:11434').then(Boolean, () => false), 30_000)
    expect(await faults()).toEqual(naming(`does not answer at ${at}`, 'ServerBoundElsewhere', 'ollama serve'))

    await run(serve)
    expect(await faults()).toEqual(naming('has not pulled', 'ModelNotListed', `OLLAMA_HOST=${at} ollama pull smollm2`))

    await run(pull)
    expect(await faults()).toEqual(naming(`answers at ${at}`, 'Reachable', 'lists its models'))
    const answer = await run(chat).catch(async (error) => {
      console.log(await run('tail -n 30 ~/ollama.log; sandkeeper logs assistant -n 30'))
      throw error
    })
    console.log(`SmolLM2 answers: ${answer}`)
    expect(answer).toMatch(/\w+ \w+/)
    expect(await run('cat ~/ollama.log')).toMatch(CHAT_ANSWERED)

    await expectDashboardFromLaptop(p, 'assistant')

    if (!HERMES_BIN) return
    await run(`${init} --context-length 8192 --runtime local --name here here`)
    await run(`PATH=${HERMES_BIN}:$PATH sandkeeper reconcile here`)
    expect(await run("sandkeeper chat here 'Hello'")).toMatch(/\w+ \w+/)
    expect(await run('cat ~/default.log')).toMatch(CHAT_ANSWERED)
  },
)
