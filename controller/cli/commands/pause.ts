import { pause as pauseSandbox, resume as resumeSandbox } from '../../operations/pause.ts'
import { callerOf } from '../caller.ts'
import type { Handler } from '../verb.ts'

export const pause: Handler = ([name = ''], options) =>
  pauseSandbox(callerOf(options), name).map((report) => ({
    ...report,
    text: `${name} is paused. Nothing changes it until: sandkeeper resume ${name}`,
  }))

export const resume: Handler = ([name = ''], options) =>
  resumeSandbox(callerOf(options), name).map((report) => ({
    ...report,
    text: `${name} is resumed. A running watcher takes it up; otherwise run: sandkeeper reconcile`,
  }))
