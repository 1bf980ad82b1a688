import { READ, type Service, WRITE } from '../preset.ts'

/** Microsoft Graph's reads, and the sign-in that gives its tokens. */
export const outlook: Service = {
  hosts: {
    'graph.microsoft.com': READ,
    'login.microsoftonline.com': [...READ, 'POST /*/oauth2/**'],
  },
}

export const outlookWrite: Service = { hosts: { ...outlook.hosts, 'graph.microsoft.com': WRITE } }
