import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { decodeRevision, encodeRevision } from '../../controller/state/revision-file.ts'

function readStoredRevision(release) {
  const { files } = JSON.parse(readFileSync(`test/e2e/stored/fleet-${release}-local.json`, 'utf8'))
  const path = Object.keys(files).find((each) => each.includes('/echo/revisions/'))
  return { name: /(\w+)\.json$/.exec(path)[1], text: files[path].text }
}
const getCode = (name, text) =>
  decodeRevision(name, text, 'revision.json').match(
    () => 'ok',
    ({ code }) => code,
  )

test.each(['f3ce588', '0f82cbd'])('a revision of %s opens, unless it was edited or renamed', (release) => {
  const { name, text } = readStoredRevision(release)
  expect(getCode(name, text)).toBe('ok')
  expect(getCode(name, text.replace('"TZ":"UTC"', '"TZ":"CET"'))).toBe('state.damaged')
  expect(getCode('0'.repeat(32), text)).toBe('state.damaged')
})

test('a new revision is checked by its own name and content, however the name was computed', () => {
  const { desired } = JSON.parse(readStoredRevision('0f82cbd').text)
  const text = encodeRevision('any-name', { ...desired, proxyVariable: undefined })
  expect(decodeRevision('any-name', text, 'revision.json').value).toEqual(desired)
  expect(getCode('another-name', text)).toBe('state.damaged')
  // The revision's digest does not cover a built-in agent's manifest, and the checksum does.
  expect(getCode('any-name', text.replace('"/health"', '"/other"'))).toBe('state.damaged')
})
