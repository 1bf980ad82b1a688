// The real archive and retention code, on a temporary folder. The model supplies a sandbox's files as its engine would, and
// learns what the folder holds by reading it with a tar reader of its own.
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { basename, dirname, join, relative } from 'node:path'
import { gunzipSync } from 'node:zlib'
import { okAsync } from 'neverthrow'
import { pack } from 'tar-stream'
import { archivesOnDisk } from '../../controller/snapshots/on-disk.ts'
import { Refused } from './guest.ts'

// In memory where possible, since every archive is flushed to its disk.
const PARENT = existsSync('/dev/shm') ? '/dev/shm' : tmpdir()

const engineWith = (files, home) => ({
  container: '',
  engine: {
    mountsOf: () => okAsync([]),
    copyOut(_, folder) {
      const tar = pack()
      const folders = new Set(['.'])
      const add = (name) => {
        if (folders.has(name)) return
        add(dirname(name))
        folders.add(name)
        tar.entry({ name, type: 'directory', mode: 0o755 })
      }
      add(basename(folder))
      for (const [path, text] of files) {
        const name = relative(dirname(folder), `${home}/${path}`)
        if (!name.startsWith(`${basename(folder)}/`)) continue
        add(dirname(name))
        tar.entry({ name, mode: 0o644 }, text)
      }
      tar.finalize()
      return tar
    },
  },
})

function filesIn(archive, prefix) {
  const bytes = gunzipSync(readFileSync(archive))
  const files = new Map()
  for (let at = 0; bytes[at];) {
    const name = bytes.toString('utf8', at, bytes.indexOf(0, at))
    const size = parseInt(bytes.toString('utf8', at + 124, at + 136), 8)
    const isFile = bytes[at + 156] === '0'.charCodeAt(0)
    if (isFile && name.startsWith(prefix))
      files.set(name.slice(prefix.length), bytes.toString('utf8', at + 512, at + 512 + size))
    at += 512 * (1 + Math.ceil(size / 512))
  }
  return files
}

const must = async (attempt) =>
  (await attempt).match(
    (value) => value,
    ({ code, message }) => {
      throw Object.assign(new Refused(code), { message })
    },
  )

/** What `modelArchives` asks of a store. The files of a sandbox arrive through the model, so the helper has nothing to do. */
export class RealStore {
  #dir = mkdtempSync(join(PARENT, 'sk-model-'))
  #real = archivesOnDisk(this.#dir)

  constructor(model) {
    this.model = model
  }

  close() {
    rmSync(this.#dir, { recursive: true, force: true })
  }

  /** Adds a snapshot from another host to the store. */
  async plant(name, fileName, bytes) {
    mkdirSync(join(this.#dir, 'snapshots', name), { recursive: true })
    writeFileSync(join(this.#dir, 'snapshots', name, fileName), bytes)
    await this.#mirror(name)
  }

  async #mirror(name) {
    const { model } = this
    const known = new Map(model.snapshots.map(({ file, files }) => [file, files]))
    const now = (await this.list(name)).map((each) => ({
      ...each,
      files: known.get(each.file) ?? filesIn(each.file, 'data/'),
    }))
    model.snapshots = [...model.snapshots.filter(({ sandbox }) => sandbox !== name), ...now]
  }

  list = (name) => must(this.#real.list(name))
  verify = (file, desired) => must(this.#real.verify(file, desired))
  endLineage = (name) => must(this.#real.endLineage(name))

  async snapshot(request, files) {
    const { name, manifest } = request.desired
    const from = request.from === 'carried' ? 'carried' : engineWith(files, manifest.home)
    const made = await must(this.#real.snapshot({ ...request, from }))
    await this.#mirror(name)
    return made
  }

  restore(request) {
    const runtime = { upload: (_, file) => okAsync(file), guest: () => okAsync({ notes: [] }) }
    return must(this.#real.restore({ ...request, runtime }))
  }

  async saveWorkspace(desired, files) {
    const { name, manifest } = desired
    const notes = await must(this.#real.saveWorkspace(desired, engineWith(files, manifest.home)))
    const file = join(this.#dir, 'sandboxes', name, 'carry.tar.gz')
    this.model.carried.set(name, filesIn(file, `data/${basename(manifest.home)}/`))
    return notes
  }

  async renameSnapshots(request) {
    const notes = await must(this.#real.renameSnapshots(request))
    for (const name of [request.from, request.to]) await this.#mirror(name)
    return notes
  }

  async linkCarried(from, to) {
    mkdirSync(join(this.#dir, 'sandboxes', to), { recursive: true })
    await must(this.#real.linkCarried(from, to))
    this.model.carried.set(to, this.model.carried.get(from))
  }

  async discardCarried(name) {
    await must(this.#real.discardCarried(name))
    this.model.carried.delete(name)
  }
}
