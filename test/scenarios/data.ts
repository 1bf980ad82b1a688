import { readFileSync } from 'node:fs'
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { killDuring } from '../support/kill.ts'
import { health } from '../support/net.ts'
import { codes, kinds } from '../support/project.ts'
import { useProject } from '../support/stage.ts'
import { until } from '../support/until.ts'
import { startWatcher } from '../support/watcher.ts'

/** The changes are spread over three sandboxes, so that none waits long on Hermes's limit of starts. */
export function dataScenarios(stage) {
  describe("real Hermes's memory", () => {
    const p = useProject(stage)
    const specs = { one: {}, two: {}, six: {} }
    const change = (name, fields) => {
      specs[name] = { ...specs[name], ...fields }
      p.declare(...Object.entries(specs).map(([each, spec]) => stage.hermes(each, { replace: 'onError', ...spec })))
    }
    const keyOf = async (name) => (await p.run('key', name)).stdout
    const conversations = async (name) => {
      const headers = { authorization: `Bearer ${await keyOf(name)}`, connection: 'close' }
      return (await fetch(`http://127.0.0.1:${p.registry()[name].ports.api}/api/sessions`, { headers })).text()
    }
    async function expectMemory(name, of = name) {
      expect(await conversations(name)).toContain(`remember ${of}`)
      expect(await p.sh(name, 'cat .hermes/.hermes_history')).toContain(`+typed in ${of}`)
    }
    let base
    const image = (folder, more = '') => {
      p.write(`specs/${folder}/Dockerfile`, `FROM ${base}\nLABEL release=${folder}\n${more}`)
      return { build: folder }
    }

    beforeAll(async () => {
      change('one', {})
      await p.apply()
      base = p.registry().one.sandbox.image.tag
      for (const name of Object.keys(specs)) {
        await p.run('chat', name, `remember ${name}`)
        await p.sh(
          name,
          `echo '+typed in ${name}' >> .hermes/.hermes_history; mkdir project; echo ${name} > project/a; ln project/a project/b`,
        )
      }
    })

    test('an image upgrade waits for consent, and keeps conversation, history, workspace, port and key', async () => {
      const before = [p.registry().one.ports, await keyOf('one')]
      const container = await stage.container('one')
      change('one', { image: image('next') })
      expect(await p.plan()).toMatchObject({
        exitCode: 0,
        steps: [{ destructive: true, blocked: true }],
        problems: [{ severity: 'warning' }],
      })
      expect(codes(await p.json('reconcile'))).toEqual(['sandbox.needs-replace'])
      await p.apply('--allow-replace')
      await expectMemory('one')
      expect(await p.sh('one', 'cat project/a project/b')).toBe('one\none')
      expect([p.registry().one.ports, await keyOf('one')]).toEqual(before)
      expect(await stage.container('one')).not.toBe(container)
      expect((await p.json('snapshot', 'list')).snapshots).toEqual([])
    })

    test('an upgrade to a broken image rolls back with the data as it was, and halts the others', async () => {
      p.write('specs/broken/hermes', '#!/bin/sh\nrm -f "$HERMES_HOME"/state.db*\nexit 1\n', { mode: 0o755 })
      const broken = image('broken', 'COPY hermes /usr/local/bin/hermes\n')
      for (const name of ['two', 'six']) change(name, { image: broken })
      const failed = await p.json('reconcile', '--allow-replace')
      expect(codes(failed).sort()).toEqual(['agent.exited', 'replace.halted', 'spec.stalled'])
      for (const name of ['two', 'six']) {
        await expectMemory(name)
        change(name, { image: undefined })
      }
      expect(kinds(await p.apply())).toEqual(['spec.accept'])
    })

    test('planted secrets are in no snapshot and no output, and a clone serves beside its source', async () => {
      const secrets = [
        'planted-in-dotenv-1',
        'planted-in-auth-2',
        'sk-planted3planted3planted3',
        'planted-in-config-4',
        'planted-in-skill-5',
      ]
      await p.sh(
        'one',
        `cd .hermes && echo OTHER_API_KEY=${secrets[0]} >> .env && echo '{"access_token": "${secrets[1]}"}' > auth.json &&
        echo '+try ${secrets[0]} or ${secrets[2]}' >> .hermes_history && printf 'extra:\\n  api_key: ${secrets[3]}\\n' >> config.yaml &&
        printf 'platforms:\\n  discord: { enabled: false }\\n' >> config.yaml &&
        mkdir -p skills/mine && echo 'DB=postgres://me:${secrets[4]}@db/x' > skills/mine/.env`.replace(/\n\s*/g, ' '),
      )
      const [{ file }] = (await p.json('snapshot', 'create', 'one')).snapshots
      const content = (await stage.run('tar', ['-xzOf', file], { encoding: 'latin1' })).stdout
      expect(content).toContain('remember one')
      for (const secret of [...secrets, await keyOf('one')]) expect(content + p.transcript.join()).not.toContain(secret)

      change('twin', { cloneFrom: { sandbox: 'one' } })
      await p.apply()
      await expectMemory('twin', 'one')
      expect(await p.sh('twin', 'cat .hermes/config.yaml')).not.toContain('discord')
      expect(p.registry().twin.ports.api).toBe(stage.hermesPorts.api + 3)
      expect(await keyOf('twin')).not.toBe(await keyOf('one'))
      await expectMemory('one')
    })

    test('a restore that is killed at each step loses nothing, and keeps the live credentials', async () => {
      await p.run('chat', 'one', 'after the snapshot')
      const restore = ['snapshot', 'restore', 'one', '--yes']
      await killDuring(p, 'one', restore, [
        'snapshot.check',
        'agent.stop',
        'snapshot.create',
        'snapshot.restore',
        'agent.start',
      ])
      expect(await p.json(...restore)).toMatchObject({ exitCode: 0 })
      await expectMemory('one')
      expect(await conversations('one')).not.toContain('after the snapshot')
      expect(await p.sh('one', 'cd .hermes; cat .env config.yaml skills/mine/.env')).toMatch(
        /dotenv-1.*config-4.*skill-5/s,
      )
      const { snapshots } = await p.json('snapshot', 'list', 'one')
      const safety = snapshots.find(({ occasion }) => occasion === 'before-restore')
      expect((await stage.run('tar', ['-xzOf', safety.file], { encoding: 'latin1' })).stdout).toContain(
        'after the snapshot',
      )
    })

    test('a replacement that is killed at each step loses nothing, and a pruned sandbox leaves a snapshot', async () => {
      change('twin', { image: image('next') })
      const steps = [
        'agent.stop',
        'workspace.save',
        'forward.stop',
        'sandbox.delete',
        'sandbox.create',
        'workspace.restore',
      ]
      await killDuring(
        p,
        'twin',
        ['reconcile', '--allow-replace'],
        [...steps, 'marker.publish', 'agent.start', 'forward.start'],
      )
      await p.apply('--allow-replace')
      await expectMemory('twin', 'one')
      expect(p.registry().twin.carry).toBeUndefined()

      delete specs.twin
      change('one', {})
      await p.apply('--prune')
      expect(p.registry()).not.toHaveProperty('twin')
      expect((await p.json('snapshot', 'verify', 'twin')).snapshots).toMatchObject([{ sound: true }])
    })

    test.skipIf(process.getuid() !== 0)(
      'with readOnlyConfig on and off, history stays writable and a planted link changes nothing',
      async () => {
        if (!stage.root) {
          change('six', { readOnlyConfig: true })
          const problems = [{ message: expect.stringContaining('readOnlyConfig') }]
          expect(await p.json('reconcile')).toMatchObject({ steps: [], exitCode: 1, problems })
          change('six', { readOnlyConfig: undefined })
          await p.apply()
          expect((await p.run('chat', 'six', 'hello')).stdout).toBe('mock answer')
          return
        }
        const facts = () => p.sh('six', 'cd .hermes; stat -c "%u %a" config.yaml .env')
        for (const [readOnlyConfig, mode] of [
          [true, '444'],
          [false, '600'],
        ]) {
          change('six', { readOnlyConfig, agentConfig: { timezone: readOnlyConfig ? 'UTC' : 'CET' } })
          await p.apply()
          const owner = readOnlyConfig ? 0 : (await p.launchRecord('six')).uid
          expect(await facts()).toBe(`${owner} ${mode}\n${owner} ${mode}`)
          expect((await p.run('chat', 'six', 'hello')).stdout).toBe('mock answer')
          if (stage.live && readOnlyConfig) {
            const attempts = [
              'echo x >> .hermes/config.yaml',
              'mv .hermes/config.yaml .hermes/x',
              'rm -f .hermes/.env',
              'mv .hermes x',
            ]
            expect(
              await p.sh('six', attempts.map((each) => `(${each}) 2>/dev/null && echo possible;`).join(' ') + ' true'),
            ).toBe('')
          }
          await p.sh(
            'six',
            'cd .hermes; echo +more >> .hermes_history; mv .hermes_history kept; ln -s config.yaml .hermes_history',
          )
          expect(codes(await p.json('restart', 'six'))).toEqual(['history.refused'])
          expect(await facts()).toBe(`${owner} ${mode}\n${owner} ${mode}`)
          expect(await p.sh('six', 'cd .hermes; mv kept .hermes_history; stat -c %a .hermes_history')).toBe('660')
        }
      },
    )

    test('after a restart of the engine, the watcher brings all three back with conversations, ports and keys', async () => {
      const names = Object.keys(specs)
      const identities = () => Promise.all(names.map(async (name) => [p.registry()[name].ports, await keyOf(name)]))
      const before = await identities()
      const watcher = await startWatcher(p)
      onTestFinished(watcher.stop)
      await stage.restartEngine()
      // OpenShell 0.1 starts a sandbox in Error again, where 0.0 needs a new one.
      const last = stage.line === '0.1' ? 'forward.start' : 'workspace.discard'
      await until(() => names.every((name) => watcher.steps(name).includes(last)), 400_000).catch(() =>
        expect.fail(watcher.text()),
      )
      for (const name of names) {
        await until(() => health(p.registry()[name].ports.api))
        await expectMemory(name)
      }
      expect(await p.sh('two', 'cat project/a project/b')).toBe('two\ntwo')
      expect(await identities()).toEqual(before)
    })

    test('a workspace of 1 GiB goes through, with the controller under 200 MiB', async () => {
      const sum = await p.sh('two', 'head -c 1G /dev/urandom | tee big | cksum')
      change('two', { image: image('next') })
      const run = p.spawn(['reconcile', '--allow-replace', '--name', 'two'])
      let peakKiB = 0
      await until(() => {
        if (run.nodeChildProcess.exitCode !== null) return true
        peakKiB = Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${run.pid}/status`, 'utf8'))?.[1] ?? peakKiB)
      }, 900_000)
      expect(await run).toMatchObject({ exitCode: 0 })
      expect(await p.sh('two', 'cksum < big')).toBe(sum)
      console.log(`The controller's peak was ${Math.round(peakKiB / 1024)} MiB.`)
      expect(peakKiB).toBeLessThan(200 << 10)
    }, 900_000)
  })
}
