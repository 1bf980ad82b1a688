import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { mockTelegram } from '../mocks/telegram.ts'
import { mockVendors, VENDOR_SECRETS, vendorCertificate } from '../mocks/vendors.ts'
import { startProxy } from '../stand-in/proxy.ts'
import { folderWith } from '../support/folder.ts'
import { helperIn, HOME } from '../support/helper.ts'
import { serve } from '../support/net.ts'

/** The ServerHello then arrives before the request has its socket, as it does when the process is preempted. */
const DELAY_AFTER_CLIENT_HELLO = `
  const tls = require('node:tls')
  const { connect } = tls
  tls.connect = (...args) => {
    const socket = connect(...args)
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300)
    return socket
  }`

const ask = async ({ call }, checks, literal) => {
  const environment = { home: HOME, name: 'a', templates: {}, literal, unset: [], aliases: {} }
  const results = await call('checks', {
    checks: checks.map((check) => ({ name: 'c', ...check })),
    environment,
    port: 1,
  })
  return results.map(({ outcome, reason, detail }) => `${outcome} ${reason}: ${detail}`)
}

test("Telegram's check tells a refused token from an outage, and takes no message from the bot", async () => {
  const servers = [
    await mockTelegram('1:good'),
    await mockTelegram('1:newer'),
    await serve(() => [502, {}]),
    await serve(() => [403, { error: 'credential_placement_mismatch' }]),
  ]
  onTestFinished(() => Promise.all(servers.map(({ close }) => close())))
  const checks = servers.map(({ port }) => ({ kind: 'telegram', apiUrl: `http://127.0.0.1:${port}` }))
  expect(await ask(helperIn(), checks, { TELEGRAM_BOT_TOKEN: '1:good' })).toEqual([
    'ok Reachable: Telegram accepts the bot token',
    'functional Refused: Telegram refuses the bot token with HTTP 401. Give botToken a valid one and reconcile',
    'transport Unreachable: HTTP 502',
    expect.stringMatching(/^functional CredentialMisplaced/),
  ])
  expect(servers[0].requests).toMatchObject([{ method: 'GET', url: '/bot1:good/getMe' }])
})

test("Discord's check names a missing intent where the agent needs it, and a revoked token", async () => {
  const tls = await vendorCertificate(folderWith())
  const rule = { endpoints: [{ host: 'discord.com', port: 443 }], binaries: [{ path: '/x' }] }
  const sandbox = { id: 'id', policy: { network_policies: { rule } } }
  const state = { read: () => ({ version: '0.0.112' }), names: () => ['lab'], all: () => [sandbox] }
  const [vendors, proxy] = [await mockVendors(), await startProxy(state, tls)]
  onTestFinished(() => Promise.all([vendors.close(), proxy.close()]))
  proxy.routes['discord.com'] = vendors.port
  const preload = join(folderWith({ 'delay.cjs': DELAY_AFTER_CLIENT_HELLO }), 'delay.cjs')
  const helper = helperIn(
    {},
    {
      HTTPS_PROXY: `http://id:x@127.0.0.1:${proxy.port}`,
      NODE_EXTRA_CA_CERTS: tls.ca,
      NODE_OPTIONS: `--require "${preload}"`,
    },
  )
  const check = (...needs) =>
    ask(
      helper,
      needs.map((needsMessageContent) => ({ kind: 'discord', needsMessageContent })),
      { DISCORD_BOT_TOKEN: VENDOR_SECRETS.DISCORD_BOT },
    )

  const accepted = 'ok Reachable: Discord accepts the bot token'
  expect(await check(true)).toEqual([accepted])
  vendors.discord.state.flags = 0
  expect(await check(true, false)).toEqual([expect.stringMatching(/^functional IntentMissing: .*Portal$/), accepted])
  vendors.discord.revoke()
  expect(await check(true)).toEqual([expect.stringMatching(/^functional Refused: Discord refuses the bot token/)])
})
