import { join } from 'node:path'

/** Set by a runtime that does not isolate: guest paths then lie below this folder, and ports are the host's. */
export const ROOT_VARIABLE = 'SANDKEEPER_GUEST_ROOT'

export const guestRoot = (): string | undefined => process.env[ROOT_VARIABLE]
export const realPath = (guestPath: string): string => join(guestRoot() ?? '/', guestPath)
export const ownUid = (): number => process.getuid?.() ?? 0

/** Root never launches or probes, except where the "sandbox" is only a folder of the invoking user. */
export const isPrivileged = (): boolean => ownUid() === 0 && guestRoot() === undefined
