// Histories in which the long simulation found a fault, as it shrank them.
import { test } from 'vitest'
import { survives } from './settle.ts'

const history = (line, ...rounds) => ({ start: { a: {} }, hasEngine: true, line, rounds, settledBy: 'run' })

test.each([
  [
    'a recovery from Error is killed after its stop, and the sandbox never starts again',
    history('0.1', {
      changes: [{ gateway: 'cannot start a sandbox again', name: 'a' }],
      command: { restore: 'a', faults: [{ at: 3, among: 'effects', fate: 'crash-before' }] },
    }),
  ],
  [
    'the gateway is set up anew, and the engine once lists no container',
    history('0.0', {
      changes: [{ gateway: 'is set up anew', name: 'a' }],
      command: { watch: [], faults: [{ at: 12, among: 'effects', fate: 'stale' }] },
    }),
  ],
  [
    'a credential leaves the spec while the sandbox is in Error',
    {
      ...history('0.1', {
        changes: [
          { edit: 'a', patch: { credentials: undefined } },
          { drift: 'sandbox breaks', name: 'a' },
        ],
        command: { watch: [], faults: [{ at: 0, among: 'effects', fate: 'crash-before' }] },
      }),
      start: { a: { credentials: { GITHUB: { fromEnv: 'KEY_A', hosts: ['github.test:443'] } } } },
    },
  ],
  [
    "a replacement's agent answers on a full disk and dies, and the next run cannot write its journal",
    history(
      '0.0',
      {
        changes: [
          {
            edit: 'a',
            patch: {
              mcpServers: { crm: { url: 'https://crm.test/mcp', headers: { Authorization: { fromEnv: 'KEY_A' } } } },
              policy: { filesystem_policy: { read_only: ['/data'] } },
            },
          },
        ],
        command: { reconcile: { allowReplace: true }, faults: [{ at: 36, among: 'effects', fate: 'disk-full' }] },
      },
      {
        changes: [{ drift: 'agent dies', name: 'a' }],
        command: { reconcile: { allowReplace: true }, faults: [{ at: 0, among: 'effects', fate: 'fail' }] },
      },
    ),
  ],
  [
    'a recovery from Error is killed after its stop, while the spec needs a new sandbox',
    history('0.1', {
      changes: [
        { gateway: 'cannot start a sandbox again', name: 'a' },
        { edit: 'a', patch: { resources: { cpu: 1 } } },
      ],
      command: { restore: 'a', faults: [{ at: 3, among: 'effects', fate: 'crash-before' }] },
    }),
  ],
  [
    'the reply to recording a pause is lost, while a forward is down',
    history('0.0', {
      changes: [
        { edit: 'a', patch: {}, trouble: 'paused' },
        { drift: 'forward dies', name: 'a' },
      ],
      command: { reconcile: { allowReplace: true }, faults: [{ at: 2, among: 'effects', fate: 'lose' }] },
    }),
  ],
  [
    'a restore is told that a running sandbox is stopped',
    history(
      '0.0',
      { changes: [{ drift: 'sandbox is stopped', name: 'a' }], command: { reconcile: {}, faults: [] } },
      { changes: [], command: { restore: 'a', faults: [{ at: 2, among: 'effects', fate: 'stale' }] } },
    ),
  ],
  [
    "the image changes where Tavily's key is placed, and the change is rolled back",
    history(
      '0.1',
      { changes: [], command: { destroy: 'a', snapshot: false, faults: [] } },
      {
        changes: [
          { edit: 'a', patch: { webSearch: { provider: 'tavily', apiKey: { fromEnv: 'KEY_A' } } } },
          { edit: 'a', patch: {}, trouble: 'broken' },
        ],
        command: { reconcile: { allowReplace: true }, faults: [] },
      },
      { changes: [], command: { reconcile: { allowReplace: true }, faults: [] } },
    ),
  ],
])('%s', (_, found) => survives(found))
