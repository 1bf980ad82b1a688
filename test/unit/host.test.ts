import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { execa } from 'execa'
import { expect, test } from 'vitest'
import { nemoclawPorts } from '../../agents/shared/nemoclaw.ts'
import { createLimiters } from '../../controller/util/limiter.ts'
import { readNemoclaw } from '../../controller/host/nemoclaw.ts'
import { acquire } from '../../controller/state/lock.ts'
import { folderWith } from '../support/folder.ts'
import { serve } from '../support/net.ts'
import { BASE, codes, echo, testProject } from '../support/project.ts'

const registry = (sandboxes) => JSON.stringify({ sandboxes })

test("NemoClaw's ports count, on every gateway and in legacy rows", async () => {
  const HOME = folderWith({
    '.nemoclaw/sandboxes.json': registry({
      legacy: { name: 'legacy', agent: 'hermes', dashboardPort: 0 },
      claw: { name: 'claw', agent: null, dashboardPort: 18789 },
    }),
    '.nemoclaw/gateways/8090/sandboxes.json': registry({
      new: { name: 'new', agent: 'hermes', hermesApiPort: 8644 },
      pending: { name: 'pending', agent: 'hermes', pendingRouteReservation: true },
    }),
  })
  expect((await readNemoclaw({ HOME }))._unsafeUnwrap().flatMap(({ row }) => nemoclawPorts(row))).toEqual([
    8642, 18789, 8644, 18789,
  ])
})

test.each([
  ['{}', []],
  ['{ "sandboxes": null, "defaultSandbox": null }', []],
  [registry({ a: {} }), [18789]],
  [registry({ a: { agent: 'hermes', dashboardPort: null } }), [8642, 18789]],
  [registry({ a: { agent: 'hermes', dashboardPort: 18790, hermesDashboardPort: 9119 } }), [8642, 9119, 18790]],
  [registry({ a: { pendingRouteReservation: true, hermesDashboardPort: 9119 } }), [9119]],
])('a NemoClaw registry of %s holds the ports %j', async (text, ports) => {
  const entries = await readNemoclaw({ HOME: folderWith({ '.nemoclaw/sandboxes.json': text }) })
  expect(entries._unsafeUnwrap().flatMap(({ row }) => nemoclawPorts(row))).toEqual(ports)
})

test.each(['{', '', '[]', registry({ a: { hermesApiPort: '8642' } }), registry({ a: { dashboardPort: 70000 } })])(
  'a NemoClaw registry of %j stops allocation, and frees nothing',
  async (text) => {
    const p = testProject()
    p.write('.nemoclaw/gateways/1/sandboxes.json', text)
    p.declare(echo('a'))
    const plan = await p.plan()
    expect([plan.steps, codes(plan)]).toEqual([[], ['nemoclaw.unreadable']])
  },
)

test('a port that a listener holds, on whatever address, is passed over', async () => {
  const other = await serve(() => [200, {}], { port: BASE, address: '127.0.0.9' })
  const p = testProject()
  p.declare(echo('a'))
  expect((await p.plan()).steps.find(({ kind }) => kind === 'agent.start').port).toBe(BASE + 1)
  await other.close()
})

test('a lock is busy while its holder lives, free once it is killed, and its file stays', async () => {
  const file = join(folderWith(), 'a.lock')
  const holder = execa('sh', ['-c', 'exec 9>"$0"; flock 9; echo held; exec sleep 600', file], { reject: false })
  await once(holder.stdout, 'data')
  expect((await acquire(file, 0))._unsafeUnwrapErr().code).toBe('lock.busy')
  holder.kill('SIGKILL')
  await holder
  const release = (await acquire(file, 0))._unsafeUnwrap()
  expect((await acquire(file, 0)).isErr()).toBe(true)
  release()
  expect(existsSync(file)).toBe(true)
})

test('slots bound the work in hand, and work that hangs gives its slot up', async () => {
  const bounded = createLimiters(2, 60_000)
  let [running, most] = [0, 0]
  const work = async () => {
    most = Math.max(most, ++running)
    await new Promise(setImmediate)
    running--
  }
  await Promise.all(Array.from({ length: 9 }, () => bounded(work)))
  expect(most).toBe(2)

  const leased = createLimiters(1, 1)
  void leased(() => new Promise(() => {}))
  expect(await leased(async () => 'served')).toBe('served')
})
