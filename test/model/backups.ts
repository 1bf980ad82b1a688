// A backup repository in memory. Several models can share one, as hosts do.
import { inOrder } from '../../reconcilers/model/backup.ts'
import { Refused } from './guest.ts'

export class ModelRepository {
  /** Undefined until it is created. Each backup also has its `files` and its `facts`. */
  backups = undefined
  /** The password that it was created with. */
  password = undefined
  /** A problem's code, such as `backup.unreachable`, with which every call fails. */
  fault = undefined
  ids = 0

  admit({ password }) {
    if (this.fault) throw new Refused(this.fault)
    if (this.backups && password !== this.password) throw new Refused('backup.wrong-password')
    return this.backups?.map(({ files, facts, ...backup }) => backup).sort(inOrder)
  }

  find(repository, id) {
    this.admit(repository)
    const found = this.backups?.find((each) => each.id === id)
    if (!found) throw new Refused('backup.unknown')
    return found
  }
}

/** Uses `model.repository`, and keeps each fetched archive in `model.fetched`, by its file. */
export function modelBackups(model, { read, effect }) {
  const filesOf = (name, from) => {
    const sandbox = model.sandboxes.get(name)
    const reachable = from.runtime ? sandbox?.phase === 'Ready' : `c-${sandbox?.id}` === from.container
    const files = from === 'carried' ? model.carried.get(name) : reachable && sandbox.inside.files
    if (!files) throw new Refused('backup.failed')
    model.check(from === 'carried' || !sandbox.maimed, `what a delete had left of ${name} was backed up`)
    return new Map(files)
  }
  const folderOf = (name) => `/state/sandboxes/${name}/fetched/`

  return {
    isInstalled: () => true,
    version: () => model.always('0.18.1'),
    list: (repository) => read('backup.list', () => model.repository.admit(repository)),
    open: (repository) =>
      effect('backup.open', () => {
        if (!model.repository.admit(repository))
          Object.assign(model.repository, { backups: [], password: repository.password })
        return model.repository.admit(repository)
      }),
    create: (repository, { about, facts, from, sound: before }) =>
      effect('backup.create', () => {
        model.repository.admit(repository)
        const id = `${++model.repository.ids}`.padStart(8, '0')
        const backup = { ...about, id, damaged: false, bytes: 1, addedBytes: 1 }
        const files = filesOf(about.sandbox, from)
        model.repository.backups.push({ ...backup, facts, files })
        const sound = [...files.keys()].filter((path) => path.endsWith('.db'))
        return { backup, notes: [], sound, worse: [], gone: before.filter((path) => !files.has(path)) }
      }),
    forget: (repository, ids) =>
      effect('backup.forget', () => {
        model.repository.admit(repository)
        model.repository.backups = model.repository.backups.filter(({ id }) => !ids.includes(id))
      }),
    verify: (repository, id) => read('backup.verify', () => (model.repository.find(repository, id), [])),

    fileFor: (name, id) => `${folderOf(name)}${id}`,
    fetch: (repository, { id, file }) =>
      effect('backup.fetch', () => {
        const { files, facts, corrupt } = model.repository.find(repository, id)
        if (corrupt) throw new Refused('backup.corrupt')
        model.fetched.set(file, new Map(files))
        return facts
      }),
    discardFetched(name, needed) {
      const spare = [...model.fetched.keys()].filter((file) => file.startsWith(folderOf(name)) && file !== needed)
      if (spare.length === 0) return model.always()
      return effect('backup.discard', () => spare.forEach((file) => model.fetched.delete(file)))
    },
  }
}
