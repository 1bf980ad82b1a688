import { expect, test } from 'vitest'
import { verbatim } from '../../reconcilers/model/verbatim.ts'
import { settledHost } from './host.ts'

test('a file that many stored specs have is held once', async () => {
  const files = { 'SOUL.md': 'shared' }
  const host = await settledHost({ a: { files }, b: { files } })
  const [a, b] = (await host.plan()).planned.map(({ view }) => view.revisions.applied.files['SOUL.md'])
  expect(atob(a.base64)).toBe('shared')
  expect(a).toBe(b)
})

test('a plan shows a long number as the spec has it', async () => {
  const host = await settledHost({ a: {} })
  host.specs.a = { agentConfig: { chat: verbatim('1234567890123456789') } }
  const [{ plan }] = (await host.plan()).planned
  expect(plan.steps.find(({ kind }) => kind === 'config.write').changes).toEqual([
    { what: 'chat', after: '1234567890123456789' },
  ])
})
