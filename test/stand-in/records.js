// A gateway's records of its sandboxes.
import { fail, NOT_FOUND, refuse } from './errors.js'

export function records({ state, scope }) {
  const read = (name) => state.read(`${scope}/sandboxes/${name}`)
  const find = (name) => read(name) ?? refuse(NOT_FOUND, 'sandbox not found')
  const save = (sandbox) => state.write(`${scope}/sandboxes/${sandbox.name}`, sandbox)
  return {
    read,
    find,
    save,
    all: () => state.all(`${scope}/sandboxes`),
    ready(name) {
      const sandbox = find(name)
      if (sandbox.phase === 'Ready') return sandbox
      fail(`sandbox '${name}' is not ready (phase: ${sandbox.phase}); wait for it to reach Ready state`)
    },
    /** Sets the phase with its reason, and puts the container in the state that goes with it. */
    enter(sandbox, phase, reason = '', message = '') {
      if (phase === 'Ready') state.setContainer(sandbox.id, 'running')
      else if (['Stopped', 'Suspended', 'Completed', 'Error'].includes(phase) || reason === 'ConfigurationInvalid')
        state.setContainer(sandbox.id, 'exited')
      save({ ...sandbox, phase, reason, message })
    },
  }
}
