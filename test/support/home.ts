// An agent's files in a folder, under the real archives and the real helper. The helper is never root.
import { spawnSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import * as fs from 'node:fs'
import { tmpdir } from 'node:os'
import { basename, dirname, join } from 'node:path'
import { execa } from 'execa'
import { okAsync } from 'neverthrow'
import { onTestFinished } from 'vitest'
import { hermes } from '../../agents/catalog/hermes/manifest.ts'
import { archivesOnDisk } from '../../controller/snapshots/on-disk.ts'
import { run, stream } from '../../controller/util/run.ts'
import { callGuest, encodeCall, streamGuest } from '../../controller/runtimes/guest.ts'
import { IS_ROOT } from './helper.ts'
import { must } from './must.ts'
import { NOBODY } from './not-root.ts'

const AS_USER = IS_ROOT ? ['setpriv', `--reuid=${NOBODY}`, `--regid=${NOBODY}`, '--clear-groups'] : []
// The system's programs come first, since those in a home folder may be closed to that user.
const PATH = `/usr/bin:/bin:${process.env.PATH}`

export const noSqlite =
  spawnSync('env', [...AS_USER, 'python3', '-c', 'import sqlite3'], { env: { PATH } }).status !== 0
export const sha256 = (content) => createHash('sha256').update(content).digest('hex')

/** By path, in Latin-1: each entry's mode with its checksum, or a link's target. */
export function treeOf(root, folder = '', tree = {}) {
  const at = (path) => Buffer.concat([Buffer.from(`${root}/`), Buffer.from(path, 'latin1')])
  for (const name of fs.readdirSync(at(folder), 'latin1')) {
    const path = folder + name
    const stats = fs.lstatSync(at(path))
    const mode = stats.mode & 0o7777
    if (stats.isSymbolicLink()) tree[path] = `-> ${fs.readlinkSync(at(path), 'latin1')}`
    if (!stats.isFile() && !stats.isDirectory()) continue
    const isClosed = !IS_ROOT && (mode & 0o500) !== 0o500
    if (isClosed) fs.chmodSync(at(path), mode | 0o500)
    tree[path] = `${mode.toString(8)} ${stats.isFile() ? sha256(fs.readFileSync(at(path))) : 'folder'}`
    if (stats.isDirectory()) treeOf(root, `${path}/`, tree)
    if (isClosed) fs.chmodSync(at(path), mode)
  }
  return tree
}

/** Also removes closed folders, and paths that are too long for Node. */
const wipe = (...paths) => spawnSync('sh', ['-c', 'chmod -R u+rwx "$@"; rm -rf "$@"', '-', ...paths])

/** Paths are relative to the home. `wrap` goes before the helper's command. */
export function homeWith(files = {}, { agent = hermes, manifest = {}, snapshots = {}, wrap = [] } = {}) {
  const dir = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'sk home ')))
  const [root, state] = [join(dir, 'root'), join(dir, 'state')]
  const children = []
  const close = () => (children.forEach((child) => child.kill('SIGKILL')), void wipe(dir))
  onTestFinished(close)
  fs.chmodSync(dir, 0o755)

  const desired = {
    name: 'a',
    agent: agent === hermes ? 'hermes' : 'openclaw',
    manifest: { ...agent.manifest, ...manifest },
    snapshots: { includePromptHistory: true, ...snapshots },
  }
  const at = (path) => join(root, desired.manifest.home, path)
  const own = (path) => IS_ROOT && fs.chownSync(path, NOBODY, NOBODY)
  const makeFolder = (path) => fs.existsSync(path) || (makeFolder(dirname(path)), fs.mkdirSync(path), own(path))
  const env = { PATH, SANDKEEPER_GUEST_ROOT: root }
  const node = () => [...h.before, ...AS_USER, ...h.wrap, process.execPath, '-']
  const start = (...command) => execa('env', [...AS_USER, ...command], { cwd: at('.'), env, extendEnv: false })
  const python = (script, path) =>
    start(
      'python3',
      '-u',
      '-c',
      `import os, sqlite3, sys, time\ndb = sqlite3.connect(sys.argv[1], isolation_level=None)\n${script}`,
      path,
    )

  const runtime = {
    guestStream: (_, operation, request) =>
      okAsync(streamGuest(encodeCall(operation, request), (input) => stream('env', node(), { input, env }))),
    guest: (_, operation, request) =>
      callGuest(operation, encodeCall(operation, request), (input) => run('env', node(), { input, env })),
    upload(_, file) {
      fs.copyFileSync(file, join(root, 'upload'))
      own(join(root, 'upload'))
      return okAsync('/upload')
    },
  }
  // As Docker and Podman do, it sends pax, with names as they are.
  const copyOut = (_, path) =>
    stream(
      'tar',
      [
        '-c',
        '--format=pax',
        '--warning=no-file-ignored',
        '-C',
        join(root, dirname(path)),
        '--add-file',
        basename(path),
      ],
      { env },
    )
  const origins = {
    helper: { runtime },
    engine: { engine: { copyOut, mountsOf: () => okAsync(h.mounts) }, container: '' },
    carried: 'carried',
  }
  const archives = archivesOnDisk(state)
  let now = 0

  const h = {
    /** What the engine says is mounted. */
    mounts: [],
    /** A command that runs the helper, before it becomes the sandbox's user. */
    before: [],
    ...{ root, state, desired, runtime, archives, wrap, at, close },
    read: (path) => fs.readFileSync(at(path), 'utf8'),
    write(more) {
      for (const [path, content] of Object.entries(more)) {
        makeFolder(dirname(at(path)))
        fs.writeFileSync(at(path), content)
        own(at(path))
      }
    },
    sh: async (script) => (await start('sh', '-ec', script)).stdout,
    /** A script finds the database open, as `db`. */
    sql: async (path, script) => (await python(script, path)).stdout,
    /** Runs such a script until the test ends, and waits for its first output. */
    async keepRunning(path, script) {
      const child = python(script, path)
      children.push(child)
      await Promise.race([child, new Promise((done) => child.stdout.once('data', done))])
      child.catch(() => {})
      return () => (child.kill('SIGKILL'), child.catch(() => {}))
    },
    tree: () => Object.fromEntries(Object.entries(treeOf(root)).filter(([path]) => !/^(run|tmp)(\/|$)/.test(path))),
    /** Makes it a new sandbox. */
    empty() {
      wipe(root)
      makeFolder(join(root, 'sandbox'))
      makeFolder(at('.'))
    },

    snapshot: (occasion = 'manual', from = 'helper') =>
      archives.snapshot({
        desired,
        from: origins[from],
        occasion,
        now: ++now,
        secrets: ['known-secret'],
        ownedKeys: [],
      }),
    take: (occasion?, from?) => must(h.snapshot(occasion, from)),
    putBack: (file, more = {}) => archives.restore({ desired, runtime, file, keepLive: true, now, ...more }),
    restore: async (file) => (await h.take('before-restore'), must(h.putBack(file))),
    saveWorkspace: (from = 'helper') => archives.saveWorkspace(desired, origins[from]),
    async replace(from?) {
      const notes = await must(h.saveWorkspace(from))
      h.empty()
      await must(archives.restoreWorkspace(desired, runtime))
      return notes
    },
    /** Everything in a snapshot but its folders and its manifest. */
    namesIn: async (file) =>
      (await execa('tar', ['-tzf', file], { lines: true })).stdout
        .filter((name) => /\/./.test(name) && !name.endsWith('/'))
        .sort(),
    contentOf: async (file, ...names) =>
      (await execa('tar', ['-xzOf', file, ...names], { encoding: 'latin1', stripFinalNewline: false })).stdout,
  }
  h.empty()
  h.write(files)
  return h
}
