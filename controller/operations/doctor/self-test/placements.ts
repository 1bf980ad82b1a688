// Each place in a request where a credential can travel: how a spec declares it, how it is sent, and where it must arrive.
import type { ProbeCall } from '../../../../agents/shared/protocol.ts'
import type { SandboxSpec } from '../../../../reconcilers/spec/schema.ts'
import type { Received } from './mock.ts'

interface Way {
  declared: NonNullable<SandboxSpec['credentials']>[string]['placement']
  /** Its URL is a path. */
  call: ProbeCall
  holds(request: Received, secret: string): boolean
}

export const PLACEMENTS: Record<string, Way> = {
  bearer: {
    declared: 'bearer',
    call: { url: '/bearer', headers: { authorization: 'Bearer {credential}' } },
    holds: ({ headers }, secret) => headers.authorization === `Bearer ${secret}`,
  },
  basic: {
    declared: 'basic',
    call: { url: '/basic', login: 'user:{credential}' },
    holds: ({ headers }, secret) => headers.authorization === `Basic ${btoa(`user:${secret}`)}`,
  },
  header: {
    declared: { header: 'X-Api-Key' },
    call: { url: '/header', headers: { 'x-api-key': '{credential}' } },
    holds: ({ headers }, secret) => headers['x-api-key'] === secret,
  },
  query: {
    declared: { query: 'key' },
    call: { url: '/query?key={credential}' },
    holds: ({ url }, secret) => url === `/query?key=${secret}`,
  },
  path: {
    declared: { path: '/bot{credential}' },
    call: { url: '/bot{credential}/getMe' },
    holds: ({ url }, secret) => url === `/bot${secret}/getMe`,
  },
  body: {
    declared: 'body',
    call: { url: '/body', form: 'token={credential}' },
    holds: ({ body }, secret) => body === `token=${secret}`,
  },
}

export const variableOf = (placement: string): string => `SELF_TEST_${placement.toUpperCase()}`
