import { homedir } from 'node:os'
import { join, resolve } from 'node:path'

/** The absolute path of the state folder: the given one, or the default that `env` implies. */
export const stateFolder = (given: string | undefined, env: NodeJS.ProcessEnv): string =>
  resolve(given || join(env.XDG_STATE_HOME || join(env.HOME || homedir(), '.local', 'state'), 'sandkeeper'))
