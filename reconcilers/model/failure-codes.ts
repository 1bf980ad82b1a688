// The problem codes of a runtime that decide between a retry, a rollback and a replacement.

/** A lock timeout, an unavailable database or a rate limit. */
export const GATEWAY_BUSY = 'gateway.busy'
/** The gateway has yet to finish a cleanup or a driver operation of the sandbox. */
export const SANDBOX_PENDING = 'sandbox.pending'
/** The gateway's configuration no longer admits the sandbox's mounts, devices or driver configuration. */
export const ADMISSION_DENIED = 'sandbox.admission-denied'
export const HAS_CHILDREN = 'sandbox.has-children'
export const PERMISSION_DENIED = 'openshell.permission-denied'
/** The CLI has stopped waiting for a phase. The gateway continues the operation. */
export const WAIT_TIMEOUT = 'openshell.timeout'

/** Whether `code` is a fault of the gateway or the container engine, which says nothing about any one sandbox. */
export const isHostFailure = (code: string): boolean => code.startsWith('gateway.') || code === 'engine.down'

/** Whether `code` means that the gateway refused a request without starting on it. */
export const isRefusal = (code: string): boolean =>
  [SANDBOX_PENDING, ADMISSION_DENIED, HAS_CHILDREN, PERMISSION_DENIED].includes(code)
