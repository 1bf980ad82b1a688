import { spawnSync } from 'node:child_process'

/** Whether a test can mount folders in a namespace of its own. */
export const CAN_MOUNT = spawnSync('unshare', ['--mount', 'true']).status === 0
