import { join } from 'node:path'
import { execa } from 'execa'
import { serve } from '../support/net.ts'
import { DISCORD_HOSTS, discordServer } from './discord.ts'
import { mockServices, SERVICE_HOSTS } from './services.ts'
import { SLACK_HOSTS, slackWorkspace } from './slack.ts'

export const VENDOR_HOSTS = [
  ...SLACK_HOSTS,
  ...DISCORD_HOSTS,
  ...SERVICE_HOSTS,
  'login.microsoftonline.com',
  'graph.microsoft.com',
]
export const VENDOR_SECRETS = {
  SLACK_BOT: 'xoxb-1111-mock-bot',
  SLACK_APP: 'xapp-1-mock-app',
  DISCORD_BOT: 'mock-discord-token-0d15c04d',
  GRAPH_SECRET: 'graph-client-secret',
}
export { TICKET } from './slack.ts'

/** The model and search providers, Slack, Discord, and Microsoft's login and Graph as far as the checks use them. `slackFault` makes Slack's Web API fail. */
export async function mockVendors(options?) {
  const { SLACK_BOT, SLACK_APP, DISCORD_BOT, GRAPH_SECRET } = VENDOR_SECRETS
  const slack = slackWorkspace({ botToken: SLACK_BOT, appToken: SLACK_APP })
  const discord = discordServer(DISCORD_BOT)
  const services = mockServices()
  const vendors = { slack, discord, services, slackFault: undefined }
  const server = await serve((request, response) => {
    const { url, headers } = request
    const { authorization } = headers
    if (services.serves(request)) return services.answer(request, response)
    if (headers.host === 'discord.com') return discord.answer(request)
    if (/^\/(api|upload|commands)\//.test(url)) {
      if (vendors.slackFault === 'drop') return void response.destroy()
      const [status, answer] = slack.answer(request)
      return [status, answer.ok && vendors.slackFault ? { ok: false, error: vendors.slackFault } : answer]
    }
    if (url.endsWith('/oauth2/v2.0/token')) {
      const known = atob(authorization?.slice('Basic '.length) ?? '').endsWith(`:${GRAPH_SECRET}`)
      return known
        ? [200, { token_type: 'Bearer', expires_in: 3599, access_token: 'graph-access' }]
        : [401, { error: 'invalid_client' }]
    }
    return authorization === 'Bearer graph-access'
      ? [200, { displayName: 'Inbox' }]
      : [401, { error: { code: 'InvalidAuthenticationToken' } }]
  }, options)
  server.server.on('upgrade', (request, ...rest) =>
    (DISCORD_HOSTS.includes(request.headers.host) ? discord : slack).upgrade(request, ...rest),
  )
  const close = () => {
    slack.disconnect()
    discord.disconnect()
    return server.close()
  }
  return Object.assign(vendors, server, { close })
}

/** A new certificate for the vendors' names. Its authority is kept in `dir` while it lasts, since images may trust it. */
export async function vendorCertificate(dir) {
  const [ca, caKey, cert, key] = ['ca.pem', 'ca.key', 'cert.pem', 'cert.key'].map((file) => join(dir, file))
  const make = (...args) => execa('openssl', ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-days', '2', ...args])
  const { failed } = await execa('openssl', ['x509', '-in', ca, '-checkend', `${6 * 3600}`], { reject: false })
  if (failed) await make('-subj', '/CN=test authority', '-keyout', caKey, '-out', ca, '-addext', 'keyUsage=keyCertSign')
  const names = `subjectAltName=${VENDOR_HOSTS.map((host) => `DNS:${host}`).join()}`
  await make(
    '-subj',
    '/CN=vendors',
    '-keyout',
    key,
    '-out',
    cert,
    '-CA',
    ca,
    '-CAkey',
    caKey,
    '-addext',
    names,
    '-addext',
    'basicConstraints=CA:FALSE',
  )
  return { ca, cert, key }
}
