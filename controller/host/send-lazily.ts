import type { send } from '../../agents/system/outbound.ts'

/** Few runs send a request, and Node's HTTP and TLS take long to load. */
export const sendLazily: typeof send = async (...args) =>
  (await import('../../agents/system/outbound.ts')).send(...args)
