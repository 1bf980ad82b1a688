import { spawnSync } from 'node:child_process'
import { join } from 'node:path'

const hermes = process.env.SANDKEEPER_TEST_HERMES
const program = hermes ? join(hermes, 'python') : 'python3'

/** Hermes's own Python has PyYAML. Where that is named, the tests that need it fail instead of being skipped. */
export const noPyYaml = !hermes && spawnSync(program, ['-c', 'import yaml']).status !== 0

/** Runs a script that finds `input` as `given`, and leaves its answer in `result`. */
export function python(script: string, input: unknown) {
  const whole = `import json, sys, yaml\ngiven = json.load(sys.stdin)\n${script}\njson.dump(result, sys.stdout)`
  const options = { input: JSON.stringify(input), encoding: 'utf8', maxBuffer: 64 << 20 } as const
  const { status, stdout, stderr } = spawnSync(program, ['-B', '-c', whole], options)
  if (status !== 0) throw new Error(stderr)
  return JSON.parse(stdout)
}
