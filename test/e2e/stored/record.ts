// Prints what a built release says: node test/e2e/stored/record.ts PROGRAM > test/e2e/stored/version-N.json
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { execa } from 'execa'
import { COMMANDS, helpTexts, makeRepository, SPECS } from './interface.ts'

const cwd = mkdtempSync(join(tmpdir(), 'sk-'))
const env = { PATH: process.env.PATH, HOME: cwd }
const options = { cwd, env, extendEnv: false, reject: false, stdin: 'ignore' }
const run = (...args) => execa(process.execPath, [resolve(process.argv[2]), ...args], options)
mkdirSync(join(cwd, 'specs'))
writeFileSync(join(cwd, 'specs/fleet.yaml'), SPECS)
await makeRepository(cwd)

const results = []
for (const command of COMMANDS) {
  const { stdout, exitCode } = await run(...command.split(' '), '-o', 'json')
  results.push({ command, ...JSON.parse(stdout), exitCode })
}
const plan = JSON.parse(readFileSync(join(cwd, 'plan.json'), 'utf8'))
const { key } = results.find(({ command }) => command === 'key a')
const text = JSON.stringify({ help: await helpTexts(run), plan, results }, null, 1)
console.log(text.replaceAll(cwd, '/project').replaceAll(key, 'the-server-key'))
rmSync(cwd, { recursive: true })
