// What start, stop and delete do in each phase. Where the real program would wait and give up, this gives up at once.
import { fail, NOT_FOUND, PRECONDITION, refuse } from './errors.js'
import { stopForwards } from './forwards.js'
import { records } from './records.js'
import { print } from './state.js'

/** The real one takes about 3 s. */
const CLEANUP_MS = 600

const hasEnded = ({ phase, reason }) => phase === 'Completed' || (phase === 'Error' && reason === 'MainProcessFailed')
const hasTimedOut = ({ phase, reason }) => phase === 'Error' && /TimedOut$/.test(reason)

export function lifecycleCommands(context) {
  const { state, settings, modern, since, scope } = context
  const { read, find, save, enter } = records(context)
  const refusePhase = ({ phase }, verb, from, advice = '') =>
    refuse(PRECONDITION, `sandbox must be ${from} to ${verb} (current phase: ${phase})${advice}`)

  function boot(stopped) {
    const sandbox = { ...stopped, seen: undefined }
    if (settings.broken === 'start') return save({ ...sandbox, phase: 'Ready', reason: '' })
    if (settings.startFails) {
      enter(sandbox, 'Error', settings.startFails, 'Container exited')
      fail(`${settings.startFails}: Container exited while waiting for Ready`)
    }
    if (modern && settings.invalidConfiguration) {
      enter(sandbox, 'Provisioning', 'ConfigurationInvalid', settings.invalidConfiguration)
      fail('timed out after 300s waiting for sandbox to reach Ready')
    }
    enter(sandbox, 'Ready')
  }

  return {
    'sandbox start': (name) => {
      const sandbox = find(name)
      const { phase } = sandbox
      if (phase === 'Ready') return
      if (!modern && phase !== 'Stopped') refusePhase(sandbox, 'start', 'Stopped')
      if (!['Stopped', 'Suspended'].includes(phase) && !hasEnded(sandbox) && !hasTimedOut(sandbox)) {
        const advice = phase === 'Error' ? '; stop the sandbox before retrying start' : ''
        refusePhase(sandbox, 'start', 'Stopped, Suspended, Completed, or a failed main-process Error', advice)
      }
      boot(sandbox)
    },

    'sandbox resume': (name) => {
      const sandbox = find(name)
      if (sandbox.phase !== 'Suspended') refusePhase(sandbox, 'resume', 'Suspended')
      boot(sandbox)
    },

    'sandbox stop': (name) => {
      stopForwards(context, name)
      const sandbox = find(name)
      const { phase, reason, message } = sandbox
      if (phase === 'Stopped') return
      if (!modern && phase !== 'Ready') refusePhase(sandbox, 'stop', 'Ready')
      if (!['Ready', 'Suspended', 'Error', 'Completed', 'Stopping'].includes(phase))
        refusePhase(sandbox, 'stop', 'Ready, Suspended, Error, or in an automatic restart')
      // Up to 0.1.6 at least, the gateway leaves such a sandbox as it is, and the program waits for Stopped in vain.
      if (hasEnded(sandbox) && !since(7)) {
        if (phase === 'Error') fail(`${reason}: ${message} while waiting for Stopped`)
        fail('timed out after 300s waiting for sandbox to reach Stopped')
      }
      if (modern && !state.read(`containers/${sandbox.id}`)) {
        if (hasEnded(sandbox)) return print(`✓ Sandbox ${name} already finished\n`)
        enter(sandbox, 'Error', 'ComputeResourceMissing')
        refuse(NOT_FOUND, 'sandbox not found')
      }
      if (settings.broken === 'stop') save({ ...sandbox, phase: 'Stopped' })
      else enter(sandbox, 'Stopped')
    },

    'sandbox delete': (name) => {
      stopForwards(context, name)
      if (modern && !read(name)) return print(`✓ Sandbox ${name} already deleted\n`)
      const sandbox = find(name)
      print(modern ? `✓ Sandbox ${name} deletion accepted; cleanup is pending\n` : `✓ Deleted sandbox ${name}\n`)
      if (settings.broken === 'delete') return save({ ...sandbox, phase: 'Deleting' })
      state.removeContainer(sandbox.id)
      if (modern) save({ goneAt: Date.now() + CLEANUP_MS, ...sandbox, phase: 'Deleting', reason: '' })
      else state.remove(`${scope}/sandboxes/${name}`)
    },
  }
}
