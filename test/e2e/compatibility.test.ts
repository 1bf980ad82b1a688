// Scripts that were written against the release keep working. released-fleets.test.ts covers what it left running.
import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { kinds, testProject } from '../support/project.ts'
import { helpTexts, makeRepository, SPECS } from './stored/interface.ts'

const released = JSON.parse(readFileSync('test/e2e/stored/version-1.json', 'utf8'))

async function releasedProject() {
  const p = testProject({ hostSpec: null })
  p.write('specs/fleet.yaml', SPECS)
  await makeRepository(p.dir)
  return p
}

/** Programs go by the values of these fields. Of the others, such as a message or a time, they can rely on the type. */
const FIXED =
  /^(version|exitCode|code|severity|kind|title|type|status|name|sandbox|ready|destructive|downtime|occasion)$/

/** As in a snapshot's name. */
const TIME = /\d{8}T[\d.]+Z/

/** A later release may add fields and items. */
function atLeast(value, key = '') {
  if (Array.isArray(value)) return value.length > 0 ? expect.arrayContaining(value.map((item) => atLeast(item))) : []
  if (key === 'title' && TIME.test(value)) return expect.stringMatching(`^${value.replace(TIME, TIME.source)}$`)
  if (value === null || FIXED.test(key)) return value
  if (typeof value !== 'object') return expect.any(value.constructor)
  return expect.objectContaining(
    Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, atLeast(inner, name)])),
  )
}

test('every command and flag of the release is still there', async () => {
  const usage = (text) => text.match(/^Usage: .*|(?<=^ {2}(?:-\w, )?)--[\w-]+(?: [<[])?|(?<=^ {2})-\w,/gm)
  const now = await helpTexts(testProject().run)
  for (const [command, text] of Object.entries(released.help)) {
    expect(usage(now[command]), command).toEqual(expect.arrayContaining(usage(text)))
  }
})

test("each command's JSON and exit status have what they had", async () => {
  const p = await releasedProject()
  for (const { command, ...result } of released.results) {
    expect(await p.json(...command.split(' ')), command).toEqual(atLeast(result))
  }
})

test('a plan that the release saved is applied', async () => {
  const p = await releasedProject()
  p.write('plan.json', JSON.stringify(released.plan))
  const applied = await p.json('apply', 'plan.json')
  expect(applied).toMatchObject({ exitCode: 0, sandboxes: [{ name: 'a', ready: true }] })
  expect(kinds(applied)).toEqual(kinds(released.plan))
})
