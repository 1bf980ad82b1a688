import { chmodSync, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { writeFiles } from '../support/packages.ts'
import { codes, echo, kinds } from '../support/project.ts'
import { useProject } from '../support/stage.ts'

const NAME = 'reader'

/**
 * One story on the echo agent. `base()` gives the spec's other fields, and `permitMounts` changes the gateway's settings.
 * With `brief`, it leaves out what is the same on each line of OpenShell.
 */
export function packagesAndMounts(stage, { base = () => ({}), packages, permitMounts, brief = false }) {
  const p = useProject(stage)
  const declare = (spec) => p.declare(echo(NAME, { ...base(), ...spec }))
  const onHost = (folder) => readdirSync(join(p.dir, folder), { recursive: true }).sort()
  const mounts = [
    { from: '~/documents', to: '/sandbox/documents' },
    { from: '~/outbox', to: '/sandbox/outbox', writable: true },
    { from: '../documents', to: '/mnt/my documents' },
  ]

  const launch = 'cat $R/run/sandkeeper-agent/api.launch'

  test('a gateway that permits no mounts leaves the agent untouched', async () => {
    p.env.HOME = p.dir
    writeFiles(p.dir, { 'documents/letter.txt': 'dear agent', 'outbox/old.txt': 'old' })
    chmodSync(join(p.dir, 'outbox'), 0o777)
    declare({})
    await p.apply()
    const launched = await p.sh(NAME, `mkdir outbox; echo mine > outbox/own.txt; ${launch}`)

    declare({ mounts })
    const refused = await p.json('reconcile', '--allow-replace')
    const { message } = refused.problems.find(({ code }) => code === 'mounts.refused')
    expect(message).toContain('enable_bind_mounts = true')
    expect(message.includes('resource_admission')).toBe(stage.line === '0.1')
    expect(await p.sh(NAME, launch)).toBe(launched)
    await permitMounts()
  })

  test.skipIf(brief)('so does a package that does not exist, which is named', async () => {
    // A real gateway has restarted its sandboxes with its new settings.
    declare({})
    await p.apply()
    const launched = await p.sh(NAME, launch)

    // As a regular expression, the second name would match the first.
    declare({ packages: { apt: ['greet-deb', 'greet.de.'] } })
    const failed = await p.json('reconcile', '--allow-replace')
    expect(failed.problems.find(({ code }) => code === 'image.build').message).toContain(
      'packages.apt: could not install greet.de.: E: Unable to locate package',
    )
    expect(await p.sh(NAME, launch)).toBe(launched)
  })

  test('the agent uses its packages and its mounts, and cp brings out what it wrote', async () => {
    declare({ packages, mounts })
    expect(codes(await p.apply('--allow-replace'))).toEqual([])
    const uses = {
      apt: ['greet-deb'],
      pip: ['python3 -c "import greet_py; print(greet_py.WORD)"', 'greet-py'],
      npm: [`node --input-type=module -e 'import word from "greet-js"; console.log(word)'`, 'greet-js'],
    }
    const commands = Object.keys(packages).flatMap((manager) => uses[manager])
    const greetings = Object.keys(packages).flatMap((manager) => uses[manager].map(() => `hello from ${manager}`))
    await p.sh(
      NAME,
      `{ ${commands.join('; ')}; cat documents/letter.txt "$R/mnt/my documents/letter.txt"; } > .echo/report.txt
       echo new > outbox/new.txt
       ! touch documents/x && ! rm -f documents/letter.txt && ! touch "$R/mnt/my documents/x"`,
    )
    expect((await p.run('cp', `${NAME}:report.txt`, '.')).exitCode).toBe(0)
    expect(readFileSync(join(p.dir, 'report.txt'), 'utf8')).toBe(`${greetings.join('\n')}\ndear agentdear agent`)
    expect(onHost('documents')).toEqual(['letter.txt'])
    expect(onHost('outbox')).toEqual(['new.txt', 'old.txt'])
  })

  test.skipIf(brief)('a replacement that removes the mounts neither carries nor changes their files', async () => {
    declare({ packages, mounts: mounts.slice(0, 1) })
    expect(kinds(await p.apply('--allow-replace'))).not.toContain('image.build')
    expect(await p.sh(NAME, 'ls; cat outbox*/*')).toBe('documents\noutbox.sandkeeper-kept\nmine')
    expect(onHost('documents')).toEqual(['letter.txt'])
    expect(onHost('outbox')).toEqual(['new.txt', 'old.txt'])
  })

  return { p, name: NAME, declare, mounts, onHost }
}
