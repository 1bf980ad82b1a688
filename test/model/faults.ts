const NEEDS_SPACE = /^(disk\.(write|append)|snapshot$|carryOut)/

const KINDS = {
  calls: () => true,
  effects: (call, isEffect) => isEffect && call !== 'disk.append',
  changes: (call, isEffect) => isEffect && !call.startsWith('disk.'),
  deletes: (call) => call === 'delete',
  looks: (call, isEffect) => !isEffect && !call.startsWith('disk.'),
}

/** Gives each fault to its call. A disk that fills up stays full, and a reboot takes the controller along. */
export function inflict(model, faults = []) {
  const left = faults.map((fault) => ({ ...fault, ...(fault.fate.endsWith('half') && { at: fault.at % 2 }) }))
  let full = false
  model.fate = (call, isEffect) => {
    // Each fault counts its own kind of call, and a slow or stale one only those that can be.
    const fate = left.filter((each) => KINDS[FITTING[each.fate] ?? each.among](call, isEffect) && each.at-- === 0)[0]
      ?.fate
    full ||= fate === 'disk-full'
    if (fate === 'reboot') model.reboot()
    if (fate === 'reboot') return 'crash-before'
    if (full && NEEDS_SPACE.test(call)) return 'fail'
    return fate === 'disk-full' || (fate === 'hang' && call.startsWith('disk.')) ? undefined : fate
  }
}

const FITTING = { slow: 'changes', stale: 'looks', half: 'deletes', 'crash-half': 'deletes' }
