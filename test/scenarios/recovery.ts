import { readdirSync, readFileSync, readlinkSync, rmSync } from 'node:fs'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { stringify } from 'yaml'
import { codes, host, kinds, project } from '../support/project.ts'
import { repositoryFor } from '../support/repository.ts'
import { ageKey } from '../support/sops.ts'
import { until } from '../support/until.ts'
import { startWatcher } from '../support/watcher.ts'

const NAMES = ['mail', 'notes', 'scout']
const PASSWORD = 'repository-password-7c1d'
export const fromSops = (key) => ({ fromSops: 'secrets.enc.yaml', key })

/** The sandboxes in which a process runs that has this server key and these words in its command. */
function sandboxesRunning(key, command) {
  const places = readdirSync('/proc').flatMap((pid) => {
    try {
      if (!readFileSync(`/proc/${pid}/cmdline`, 'utf8').replaceAll('\0', ' ').includes(command)) return []
      const variables = readFileSync(`/proc/${pid}/environ`, 'utf8').split('\0')
      if (!variables.some((each) => each.endsWith(`=${key}`))) return []
      // A container may get the namespace number of one that has ended, but not its cgroup.
      const container = readlinkSync(`/proc/${pid}/ns/pid`) + readFileSync(`/proc/${pid}/cgroup`, 'utf8')
      return `${container} ${variables.find((each) => each.startsWith('HOME='))}`
    } catch {
      return []
    }
  })
  return [...new Set(places)]
}

/**
 * A lost host and a move, with real git, sops and restic. `start` gives the site:
 * `hosts`, the `spec` and `env` of `east` and of `west`; `backup` and `secrets`, for the repository; `allow`;
 * `agent(name, spec)`, its `command` and `memory(p, name)`; and `lose(p)`, which deletes all that a host has made.
 */
export function recoveryScenarios(start) {
  describe('a fleet with backups, pulled from git', () => {
    let site, author, repository, east, west, pull
    const before = {}
    const machine = (name, key) => project({ hostSpec: null, env: { ...site.hosts[name].env, SOPS_AGE_KEY: key } })
    const hostOf = (name) =>
      host({ ...site.hosts[name].spec, backup: { ...site.backup, password: fromSops('password') } }, name)
    const commit = (...documents) => (author.declare(...documents), repository.commit())
    const identityOf = async (p, name) => ({ ports: p.registry()[name].ports, key: (await p.run('key', name)).stdout })
    const tell = async (p, name, text) => expect(await p.run('chat', name, text)).toMatchObject({ exitCode: 0 })

    beforeAll(async () => {
      site = await start()
      author = project({ hostSpec: null })
      repository = await repositoryFor(author)
      const { key, encrypt } = ageKey()
      author.write(
        'specs/secrets.enc.yaml',
        encrypt('secrets.yaml', stringify({ password: PASSWORD, ...site.secrets })),
      )
      ;[east, west] = ['east', 'west'].map((name) => machine(name, key))
      pull = ['--git', repository.url, ...site.allow.flatMap((word) => ['--allow', word])]
    })
    afterAll(async () => {
      for (const each of [east, west, author]) await each?.close()
      await site?.close?.()
    })

    test('one command brings a lost host back, with its conversations, ports and server keys', async () => {
      // The last by name gets the first port, so that no fresh allocation gives the same ones.
      await commit(hostOf('east'), site.agent('scout'))
      await east.apply(...pull)
      await commit(hostOf('east'), ...NAMES.map((name) => site.agent(name)))
      await east.apply(...pull)
      for (const name of NAMES) {
        await tell(east, name, `remember ${name}`)
        before[name] = await identityOf(east, name)
      }
      expect(await east.run('backup', 'create', '--all')).toMatchObject({ exitCode: 0 })

      await site.lose(east)
      rmSync(east.state, { recursive: true })
      expect(NAMES.flatMap((name) => sandboxesRunning(before[name].key, site.command))).toEqual([])
      const blocked = await east.plan(...pull)
      expect([blocked.exitCode, ...codes(blocked)]).toEqual([1, ...NAMES.map(() => 'recover.needed')])

      const recovered = await east.apply(...pull, '--recover')
      for (const name of NAMES) {
        expect(await site.memory(east, name)).toContain(`remember ${name}`)
        expect(await identityOf(east, name)).toEqual(before[name])
        const starts = kinds(recovered, name).filter((kind) => ['snapshot.restore', 'agent.start'].includes(kind))
        expect(starts).toEqual(['snapshot.restore', 'agent.start'])
      }
      const reasons = recovered.steps.filter(({ kind }) => kind === 'backup.fetch').map(({ reason }) => reason)
      expect(reasons).toEqual(NAMES.map(() => expect.stringMatching(/from host east, \d+ \w+ old/)))
      expect((await east.plan(...pull)).steps).toEqual([])
      for (const secret of [PASSWORD, ...Object.values(site.secrets), before.scout.key])
        expect(east.transcript.join()).not.toContain(secret)
    })

    test('a one-line commit moves an agent between two watchers, and back, and at no moment do both run', async () => {
      const scoutOn = (name) =>
        commit(
          ...['east', 'west'].map(hostOf),
          ...NAMES.map((each) => site.agent(each, { host: each === 'scout' ? name : 'east' })),
        )
      await scoutOn('east')
      const watch = (p, name) => startWatcher(p, ...pull, '--host', name, '--poll', '1s')
      const watchers = await Promise.all([watch(east, 'east'), watch(west, 'west')])
      const moments = []
      const sampler = setInterval(() => moments.push(sandboxesRunning(before.scout.key, site.command)), 100)
      onTestFinished(async ({ task }) => {
        clearInterval(sampler)
        await Promise.all(watchers.map((each) => each.stop()))
        if (task.result.state === 'fail') console.error(watchers.map((each) => each.text()).join('\n'))
      })
      const arrives = (watcher) => until(() => watcher.steps('scout').includes('forward.start'), site.patienceMs)

      await tell(east, 'scout', 'said after the last backup')
      await watchers[0].pausedDuring(async () => {
        await scoutOn('west')
        await until(() => watchers[1].log().some(({ code }) => code === 'move.waiting'), site.patienceMs)
      })
      // These hosts share one loopback, so the port is free for west only once east's forward has ended.
      await watchers[1].pausedDuring(() =>
        until(() => watchers[0].steps('scout').includes('sandbox.stop'), site.patienceMs),
      )
      await arrives(watchers[1])
      expect(await site.memory(west, 'scout')).toContain('said after the last backup')
      expect(await identityOf(west, 'scout')).toEqual(before.scout)

      await tell(west, 'scout', 'said in the west')
      await scoutOn('east')
      await arrives(watchers[0])
      for (const text of ['remember scout', 'said in the west'])
        expect(await site.memory(east, 'scout')).toContain(text)
      expect(await identityOf(east, 'scout')).toEqual(before.scout)

      expect(moments.filter((running) => running.length > 1)).toEqual([])
      const turns = moments.flat().filter((place, at, all) => place !== all[at - 1])
      expect(turns).toHaveLength(3)
      expect(watchers[0].steps('mail')).not.toContain('agent.stop')
    })
  })
}
