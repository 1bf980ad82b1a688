// What a snapshot holds, what a restore leaves alone, and what one odd file may cost.
import * as fs from 'node:fs'
import { describe, expect, test } from 'vitest'
import { IS_ROOT } from '../support/helper.ts'
import { homeWith } from '../support/home.ts'
import { must } from '../support/must.ts'

const SCRUBBED = 'SCRUBBED_BY_SANDKEEPER'
const ORIGINS = ['helper', 'engine', 'carried']

async function takeFrom(h, from) {
  if (from === 'carried') await must(h.saveWorkspace())
  return h.take('manual', from)
}

describe('what lies beside the home', () => {
  test.each(ORIGINS)('is saved and restored, less what is excluded, from the %s', async (from) => {
    const files = { 'SOUL.md': 'soul', 'logs/a': 'log', '../report.md': 'report', '../big/x': 'old', '../a/b.iso': '' }
    const h = homeWith(files, { snapshots: { exclude: ['big', '**/*.iso', '.hermes/logs'] } })
    const { file } = await takeFrom(h, from)
    expect(await h.namesIn(file)).toEqual(['data/SOUL.md', 'workspace/report.md'])
    await h.sh('cd ..; rm report.md; printf new > big/x; touch later.md')
    await h.restore(file)
    expect(await h.sh('cd ..; cat report.md big/x .hermes/logs/a; ls . a')).toBe(
      'reportnewlog.:\na\nbig\nreport.md\n\na:\nb.iso',
    )
  })

  test('can be excluded as a whole, and the home is still saved', async () => {
    const h = homeWith({ 'SOUL.md': '', '../report.md': '' }, { snapshots: { exclude: ['**'] } })
    expect(await h.namesIn((await h.take()).file)).toEqual(['data/SOUL.md'])
  })

  test('loses its caches and logins, but not what only has the name of one in the home', async () => {
    const left = ['../app/node_modules/x', '../app/.env', '../.ssh/id_ed25519']
    const saved = ['../app/config.yaml', '../backups/x.zip', '../credentials/index.js', '../gateway.pid']
    const h = homeWith(Object.fromEntries([...left, ...saved].map((path) => [path, 'token: an-ordinary-word'])))
    const before = h.tree()
    const { file, notes } = await h.take()
    expect(await h.namesIn(file)).toEqual(saved.map((path) => path.replace('..', 'workspace')))
    expect(notes).toEqual([
      'left out /sandbox/.ssh/id_ed25519 (credentials)',
      'left out /sandbox/app/.env (credentials)',
    ])
    await h.restore(file)
    expect(h.tree()).toEqual(before)
  })

  test.each(
    ['/sandbox', '/sandbox/.cache/mine', '/var/lib/mine'].flatMap((home) => ORIGINS.map((from) => [home, from])),
  )('with the home at %s, all comes back from the %s, and through a replace', async (home, from) => {
    const h = homeWith({ 'memory/a': 'remembered' }, { manifest: { home } })
    await h.sh('echo report > "$SANDKEEPER_GUEST_ROOT/sandbox/report.md"')
    const before = h.tree()
    const { file } = await takeFrom(h, from)
    expect(await h.namesIn(file)).toContain('data/memory/a')
    await h.sh('rm -r memory "$SANDKEEPER_GUEST_ROOT/sandbox/report.md"; touch later')
    await h.restore(file)
    expect(h.tree()).toEqual(before)
    await h.replace(from === 'engine' ? from : 'helper')
    expect(h.tree()).toEqual(before)
  })
})

describe('secrets', () => {
  test.each(ORIGINS)('are left out or scrubbed wherever they lie, from the %s', async (from) => {
    const logins = ['profiles/a/mcp-tokens/x.json', 'state-snapshots/1/auth.json', 'whatsapp/session/creds.json']
    const h = homeWith({
      ...Object.fromEntries(logins.map((path) => [path, '{"access_token": "planted-in-a-login"}'])),
      '.hermes_history': '+use planted-in-a-login and known-secret é',
      'sessions/1.json': 'api_key: as-it-was-said',
      'gateway.pid': '1',
    })
    const { file, notes } = await takeFrom(h, from)
    expect(await h.namesIn(file)).toEqual(['data/.hermes_history', 'data/sessions/1.json'])
    expect(await h.contentOf(file, 'data/.hermes_history')).toBe(`+use ${SCRUBBED} and ${SCRUBBED} Ã©`)
    expect(await h.contentOf(file, 'data/sessions/1.json')).toBe('api_key: as-it-was-said')
    expect(notes.sort()).toEqual([
      ...['profiles/a/mcp-tokens', 'state-snapshots', 'whatsapp/session'].map(
        (path) => `left out ${path} (credentials)`,
      ),
      'scrubbed secrets from .hermes_history',
    ])
  })

  test('are not seen in record_key, so a restore mends a broken configuration', async () => {
    const config = 'voice:\n  record_key: ctrl+b\n'
    const h = homeWith({ 'config.yaml': config })
    const { file } = await h.take()
    h.write({ 'config.yaml': `${config}  broken: [` })
    await h.restore(file)
    expect(h.read('config.yaml')).toBe(config)
  })

  test('are not seen in the version of a package', async () => {
    const text = '{\n  "dependencies": {\n    "jsonwebtoken": "^9.0.2",\n    "secret": "^1.4.3-beta"\n  }\n}\n'
    const h = homeWith({ 'skills/s/package.json': text, '../app/package-lock.json': text })
    const { file, notes } = await h.take()
    expect([await h.contentOf(file, 'data', 'workspace'), notes]).toEqual([text + text, []])
  })

  test('stay live through a restore, as does a history that was not saved', async () => {
    const h = homeWith(
      { 'SOUL.md': 'old', 'config.yaml': 'api_key: old-value-1\n', '.hermes_history': 'old' },
      { snapshots: { includePromptHistory: false } },
    )
    const { file } = await h.take()
    expect(await h.contentOf(file, 'data/config.yaml')).toBe(`api_key: ${SCRUBBED}\n`)
    const live = { '.env': 'A=b', '.hermes_history': 'live', 'config.yaml': 'api_key: live-value-2\n' }
    h.write({ ...live, 'SOUL.md': 'new', 'new.md': '' })
    expect((await h.restore(file)).notes).toEqual([expect.stringContaining('kept the live config.yaml')])
    expect(Object.fromEntries(fs.readdirSync(h.at('.')).map((path) => [path, h.read(path)]))).toEqual({
      ...live,
      'SOUL.md': 'old',
    })
  })
})

describe('a restore', () => {
  test('deletes nothing that no snapshot holds', async () => {
    const h = homeWith({ 'skills/s/run.py': 'old' })
    const { file } = await h.take()
    const unsaved = ['backups/x.zip', 'skills/s/.venv/lib/x', 'skills/later/node_modules/x', 'profiles/later/.env']
    h.write(Object.fromEntries(unsaved.map((path) => [path, path])))
    await h.sh('ln -s /usr/bin/python3 skills/s/.venv/python; mkfifo pipe')
    const expected = h.tree()
    h.write({ 'skills/s/run.py': 'new', 'skills/later/run.py': '', 'later/deep/x': '' })
    await h.restore(file)
    expect([h.tree(), fs.statSync(h.at('pipe')).isFIFO()]).toEqual([expected, true])
  })

  test('sets aside what is in its way and in no snapshot', async () => {
    const h = homeWith({ tool: 'a file', 'notes/a': 'a folder' })
    const { file } = await h.take()
    await h.sh('rm -r tool notes; mkdir -p tool/.venv; echo kept > tool/.venv/x; touch tool/saved notes')
    expect((await h.restore(file)).notes).toEqual([expect.stringMatching(/live tool; it is now tool.sandkeeper-kept/)])
    expect(await h.sh('cat tool notes/a tool.*/.venv/x; ls -A tool.*')).toBe('a filea folderkept\n.venv')
  })

  test('keeps what was excluded when the snapshot was taken, and what is excluded now', async () => {
    const h = homeWith({ '../then/x': 'old', '../now/x': 'old' }, { snapshots: { exclude: ['then'] } })
    const { file } = await h.take()
    h.desired.snapshots.exclude = ['now']
    h.write({ '../then/x': 'live', '../now/x': 'live' })
    await h.restore(file)
    expect(await h.sh('cat ../then/x ../now/x')).toBe('livelive')
  })

  test('that cannot unpack says that the home is untouched, and it is', async () => {
    const h = homeWith({ 'SOUL.md': 'old', big: 'x'.repeat(100_000) })
    const { file } = await h.take()
    h.write({ 'SOUL.md': 'new' })
    const before = h.tree()
    await h.take('before-restore')
    h.wrap = ['sh', '-c', 'ulimit -f 64; exec "$@"', '-']
    expect((await h.putBack(file))._unsafeUnwrapErr()).toMatchObject({ code: 'restore.failed', untouched: true })
    expect(h.tree()).toEqual(before)
    expect((await h.putBack(file, { unfinished: file }))._unsafeUnwrapErr().untouched).toBeUndefined()
  })

  /** Kills the helper as it is about to make its nth change of a name. */
  const killedAt = (h, nth) => {
    const script = `const fs = require('fs'); let left = ${nth}
      for (const name of ['renameSync', 'unlinkSync', 'rmdirSync']) {
        const real = fs[name]
        fs[name] = (...args) => (--left || process.kill(process.pid, 'SIGKILL'), real(...args))
      }`
    fs.writeFileSync(`${h.root}/../kill.cjs`, script)
    return ['env', `NODE_OPTIONS=--require "${h.root}/../kill.cjs"`]
  }

  test('that is killed at any moment is finished by the next, or by one of another snapshot', async () => {
    const h = homeWith({ '.env': 'A=b', 'a/.venv/x': 'kept', 'a/one': '1', swap: 'file', '../one': '1' })
    const sides = [{ tree: h.tree(), ...(await h.take()) }]
    await h.sh('rm a/one swap ../one; mkdir swap; echo 2 | tee a/two swap/two > ../two; chmod 555 swap')
    sides.push({ tree: h.tree(), ...(await h.take()) })
    let kills = 0
    for (let wasKilled = true; wasKilled; kills++) {
      await h.take('before-restore')
      h.wrap = killedAt(h, kills + 1)
      const cutShort = await h.putBack(sides[0].file)
      wasKilled = cutShort.isErr()
      expect(cutShort.error?.untouched).toBeUndefined()
      h.wrap = []
      for (const { file, tree } of sides.slice(kills % 2)) {
        await must(h.putBack(file, { unfinished: sides[0].file }))
        expect(h.tree()).toEqual(tree)
      }
    }
    expect(kills).toBeGreaterThan(8)
  })
})

describe('odd files', () => {
  const ODD = {
    'a name in Latin-1': `mkdir "$(printf 'd\\374r')"; echo x > "$(printf 'd\\374r/caf\\351')"; ln -s "$(printf '\\377')" l`,
    'a file and a folder of mode 000': 'mkdir closed; echo x | tee closed/a > a; chmod 000 closed/a closed a',
    'folders of mode 1777, 2775 and 555':
      'mkdir a b c; touch c/x; chmod 1777 a; chmod 2775 b; chmod 555 c; chmod 4755 c/x',
    'links that lead out, or nowhere': 'ln -s /usr/bin/python3 a; ln -s ../../x b; ln -s c c',
    'hard links': `echo x > a; ln a b; ln a "$(printf '\\351')"`,
    'a long path, and a name of 255 bytes': `mkdir -p ${'folder/'.repeat(300)}; echo x > ${'folder/'.repeat(300)}${'n'.repeat(255)}`,
  }
  // The tar that stands for the engine is root only where the tests are.
  const cases = Object.keys(ODD)
    .flatMap((what) => ORIGINS.map((from) => [what, from]))
    .filter(([what, from]) => IS_ROOT || from !== 'engine' || !what.includes('000'))
  test.each(cases)('%s: all comes back from the %s', async (what, from) => {
    const h = homeWith()
    await h.sh(ODD[what])
    const before = h.tree()
    const { file, notes } = await takeFrom(h, from)
    expect([h.tree(), notes]).toEqual([before, []])
    h.empty()
    expect((await h.restore(file)).notes).toEqual([])
    expect(h.tree()).toEqual(before)
  })

  test('a sparse file stays sparse, and a huge one is named', async () => {
    const h = homeWith()
    await h.sh('truncate -s 20M sparse; echo x >> sparse; truncate -s 40M sparse')
    const before = h.tree()
    await h.replace()
    expect([h.tree(), fs.statSync(h.at('sparse')).blocks < 1000]).toEqual([before, true])
    await h.sh('rm sparse; truncate -s 1T huge')
    expect((await h.take()).notes).toEqual(['left out huge (a sparse file of 1024 GiB)'])
  })

  test.each(['helper', 'engine'])('a FIFO costs a warning from the %s, in a replace too', async (from) => {
    const h = homeWith({ a: '' })
    await h.sh('mkfifo pipe')
    expect((await h.take('final', from)).notes).toEqual([expect.stringContaining('left out pipe')])
    expect(await h.replace(from)).toEqual([expect.stringContaining('left out .hermes/pipe')])
  })

  test.each(['helper', 'engine'])(
    'a path too long to open costs a snapshot from the %s a warning, and stops a replace',
    async (from) => {
      const h = homeWith({ a: 'fine' })
      await h.sh(`mkdir -p ${`${'n'.repeat(250)}/`.repeat(18)}`)
      const { file, notes } = await h.take('manual', from)
      expect(notes[0]).toMatch(/^left out n+.*\(name too long\)$/)
      h.write({ a: 'changed' })
      await h.restore(file)
      expect(h.read('a')).toBe('fine')
      expect((await h.saveWorkspace(from))._unsafeUnwrapErr().message).toMatch(
        /nothing was deleted.*nnn.*name too long/,
      )
    },
  )

  test.skipIf(!IS_ROOT)("another user's closed file is named, outlives a restore, and stops a replace", async () => {
    const h = homeWith({ a: 'fine', b: 'old' })
    const { file } = await h.take()
    for (const name of ['b', 'c']) {
      fs.rmSync(h.at(name), { force: true })
      fs.writeFileSync(h.at(name), 'secret', { mode: 0o600 })
    }
    expect((await h.take()).notes).toEqual(['left out b (permission denied)', 'left out c (permission denied)'])
    expect((await h.saveWorkspace())._unsafeUnwrapErr().message).toContain('/sandbox/.hermes/b cannot be copied')
    expect(await must(h.archives.hasCarried('a'))).toBe(false)
    await h.restore(file)
    expect(fs.readdirSync(h.at('.')).map(h.read)).toEqual(['fine', 'old', 'secret', 'secret'])
  })

  /** A home with the large file `big`, which is changed once its first bytes have left the helper. */
  function changingBig(change) {
    const h = homeWith({ big: Buffer.alloc(40 << 20, 'x'), rest: 'saved' })
    const { guestStream } = h.runtime
    async function* changing(output) {
      let isChanged = false
      for await (const chunk of output) {
        if (!isChanged && (isChanged = chunk.includes('xxxx'))) change(h.at('big'))
        yield chunk
      }
    }
    h.runtime.guestStream = (...args) =>
      guestStream(...args).map((each) => ({ ...each, output: changing(each.output) }))
    return h
  }

  test('a large file that only grows while it is read is saved without a note', async () => {
    const h = changingBig((file) => fs.appendFileSync(file, 'a later line'))
    const { file, notes } = await h.take()
    expect(notes).toEqual([])
    await h.restore(file)
    expect(fs.statSync(h.at('big')).size).toBe(40 << 20)
  })

  test('a large file in which one byte changes after it was read is named', async () => {
    const h = changingBig((file) => fs.writeFileSync(file, 'y', { flag: 'r+' }))
    expect((await h.take()).notes).toEqual([expect.stringMatching(/big.*it kept changing while it was read/)])
  })

  test('a file that shrinks while it is read is named, the rest is saved, and a restore leaves the live one', async () => {
    const h = changingBig((file) => fs.writeFileSync(file, 'short'))
    const { file, notes } = await h.take()
    expect(notes).toEqual(['left out big (it shrank while it was read)'])
    h.write({ rest: 'later' })
    await h.restore(file)
    expect([h.read('big'), h.read('rest')]).toEqual(['short', 'saved'])
  })
})
