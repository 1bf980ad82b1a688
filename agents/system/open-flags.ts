/** The BSD flag that takes an exclusive lock on open. Node does not name it. */
export const O_EXLOCK = 0x20
