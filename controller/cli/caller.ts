import type { Caller, ProgressListener } from '../operations/caller.ts'
import { createDependencies } from '../wiring.ts'
import { confirm } from './confirm.ts'
import type { Globals } from './verb.ts'

/** The command line's `Caller`, which gives operations this process's environment and terminal. */
export const callerOf = (options: Globals & { yes?: boolean }, progress: ProgressListener = {}): Caller => ({
  stateDir: options.stateDir,
  env: process.env,
  newDeps: () => createDependencies(options.stateDir, process.env),
  progress,
  confirm: (question) => confirm(question, options),
})
