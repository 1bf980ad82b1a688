// Snapshots and carried copies in the model. A restore passes through a state in which the home is only half there.
import { expired } from '../../reconcilers/model/retention.ts'
import { Refused } from './guest.ts'

/** Keeps them in the model's own lists, for the tests that arrange those by hand. Histories use `RealStore`. */
function listStore(model) {
  const list = (name) => model.snapshots.filter(({ sandbox }) => sandbox === name)
  return {
    list,
    verify: () => ({}),
    endLineage: (name) => void Object.assign(list(name).at(-1) ?? {}, { ended: true }),
    snapshot({ desired: { name, snapshots }, occasion, now, lineage }, files) {
      const id = `${model.nextId()}`
      const about = { lineage: lineage?.id, provisional: lineage?.provisional && occasion !== 'manual' }
      model.snapshots.push({ sandbox: name, id, file: id, taken: now, occasion, ...about, files })
      const gone = snapshots.keep && occasion === 'scheduled' ? expired(list(name), lineage?.id, snapshots.keep) : []
      model.snapshots = model.snapshots.filter((each) => !gone.includes(each))
      return { file: id, notes: [] }
    },
    restore: () => ({ staleKeys: [], notes: [] }),
    saveWorkspace: ({ name }, files) => (model.carried.set(name, files), []),
    renameSnapshots({ from, to }) {
      const moved = list(from).map((each) => ({ ...each, sandbox: to, renamed: true }))
      model.snapshots = [...moved, ...model.snapshots.filter(({ sandbox }) => sandbox !== from)]
      return []
    },
    linkCarried: (from, to) => void model.carried.set(to, model.carried.get(from)),
    discardCarried: (name) => void model.carried.delete(name),
  }
}

export function modelArchives(model, { read, effect }) {
  const store = model.store ?? listStore(model)
  // A fetched backup is no real file.
  const storeOf = (file) => (model.fetched.has(file) ? listStore(model) : store)
  const filesOf = (name, from) => {
    const sandbox = model.sandboxes.get(name)
    const reachable = from.runtime ? sandbox?.phase === 'Ready' : `c-${sandbox?.id}` === from.container
    const files = from === 'carried' ? model.carried.get(name) : reachable && sandbox.inside.files
    if (!files) throw new Refused('snapshot.failed')
    model.check(from === 'carried' || !sandbox.maimed, `what a delete had left of ${name} was copied`)
    return new Map(files)
  }
  const putBack = (name, saved) => {
    const { inside } = model.sandboxes.get(name) ?? {}
    return effect('unpack', () => {
      if (model.sandboxes.get(name)?.phase !== 'Ready') throw new Refused('restore.failed')
      if (!saved()) throw new Refused('restore.failed')
      model.witness.changed(model.sandboxes.get(name))
      const memory = inside.files.get('memory')
      const copies = [model.carried.get(name), ...model.snapshots.map(({ files }) => files), ...model.fetched.values()]
      model.check(
        !memory || copies.some((copy) => copy?.get('memory') === memory),
        `a restore lost the data of ${name}`,
      )
      model.check(!inside.processes.api, 'a home was restored under a running agent')
      inside.files = new Map([['half', '']])
    }).andThen(() => effect('unpacked', () => void (inside.files = new Map(saved()))))
  }

  return {
    list: (name) => read('snapshots', () => store.list(name)),
    useFolder: () => model.always(),
    verify: (file, desired) => read('verify', () => storeOf(file).verify(file, desired)),
    endLineage(name) {
      model.unmarked.add(name)
      return effect('endLineage', () => (model.unmarked.delete(name), store.endLineage(name)))
    },
    snapshot: (request) =>
      effect('snapshot', () => store.snapshot(request, filesOf(request.desired.name, request.from))),
    checkRoom: ({ file, desired }) => read('checkRoom', () => storeOf(file).verify(file, desired)),
    restore: (request) =>
      read('checkRestore', () => storeOf(request.file).restore(request))
        .mapErr((why) => ({ ...why, untouched: !request.unfinished || undefined }))
        .andThrough(() =>
          putBack(
            request.desired.name,
            () => model.fetched.get(request.file) ?? model.snapshots.find(({ file }) => file === request.file)?.files,
          ),
        ),

    hasCarried: (name) => read('hasCarried', () => model.carried.has(name)),
    saveWorkspace: (desired, from) =>
      effect('saveWorkspace', () => {
        const { processes } = model.sandboxes.get(desired.name)?.inside ?? {}
        model.check(!processes?.api, 'a workspace was copied under a running agent')
        return store.saveWorkspace(desired, filesOf(desired.name, from))
      }),
    restoreWorkspace: ({ name }) => putBack(name, () => model.carried.get(name)).map(() => []),
    renameSnapshots: (request) => effect('renameSnapshots', () => store.renameSnapshots(request)),
    linkCarried: (from, to) => effect('linkCarried', () => store.linkCarried(from, to)),
    discardCarried: (name) => effect('discard', () => store.discardCarried(name)),
  }
}
