// Fixed paths inside every sandbox.

export const WORKSPACE = '/sandbox'

/** Launch records, logs and the launch lock. Writable by the sandbox user, and outside the agent's home. */
export const RUN_FOLDER = '/run/sandkeeper-agent'

export const DEFAULT_MARKER = '/run/sandkeeper/api-port'

/** Where a restore unpacks. It lies in the folder that is restored, so that each file takes its place by a rename. */
export const STAGING = '.sandkeeper-restore'

/** The suffix of a file that a restore would have overwritten, and that no snapshot holds. */
export const SET_ASIDE = '.sandkeeper-kept'

/** The last entry of an archive. */
export const ARCHIVE_MANIFEST = 'sandkeeper.json'

/** In the home: the agent's own values for keys that a spec took over, for a rollback. They may be secret. */
export const DISPLACED_KEYS = '.sandkeeper/displaced-keys.json'
