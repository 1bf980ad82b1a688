import type { AgentDefinition } from '../../shared/definition.ts'
import { render } from './render.ts'

/** What OpenClaw itself counts as secret in its shared database, in this release and those around it. */
const LOGIN_TABLES = [
  'apns_registrations',
  'audit_identity_keys',
  'auth_profile_*',
  'channel_ingress_events',
  'channel_pairing_requests',
  'clawhub_promotion_claims',
  'config_revision_keys',
  'device_*_tokens',
  'device_identities',
  'device_pairing_*',
  'gateway_origin_device_tokens',
  'mcp_oauth_*',
  'native_hook_relay_bridges',
  'node_host_config',
  'secret_store_entries',
  'web_push_*',
  'worker_environment_credentials',
]

export const openclaw: AgentDefinition = {
  builtIn: { version: '2026.9.6' },
  render,
  manifest: {
    home: '/sandbox/.openclaw',
    env: {
      OPENCLAW_STATE_DIR: '{{home}}',
      OPENCLAW_GATEWAY_TOKEN: '{{serverKey}}',
      OPENCLAW_DISABLE_BONJOUR: '1',
      OPENCLAW_NO_RESPAWN: '1',
      OPENCLAW_NO_AUTO_UPDATE: '1',
      // Also refuses an update that the agent or its user asks for.
      OPENCLAW_SUPERVISOR_MODE: 'external',
    },
    processes: {
      api: {
        command: ['openclaw', 'gateway', 'run', '--port', '{{port}}'],
        range: '18789-18799',
        health: '/health',
        startup: '/startupz',
        readiness: '/readyz',
        restartsInPlace: true,
        fatalStatuses: [78],
        // It drains on SIGTERM for up to this long. Three kills in five minutes would turn its channels off.
        stopTimeout: '330s',
      },
    },
    binaries: ['/usr/local/bin/node', '/usr/bin/node', '/usr/bin/curl'],
    config: { file: 'openclaw.json', format: 'json' },
    writablePaths: ['*'],
    state: {
      credentials: ['**/.env', 'credentials', 'identity', '**/agents/*/agent/auth*.json*'],
      databaseLogins: [
        { files: ['**/openclaw-agent.sqlite*'], tables: ['auth_profile_*'] },
        {
          files: ['**/openclaw.sqlite*'],
          tables: LOGIN_TABLES,
          rows: [
            {
              table: 'config_machine_state',
              column: 'state_key',
              values: ['authProfiles.*', 'nodeHost.*', 'webPush.vapidKeys*'],
            },
          ],
        },
      ],
      regenerable: ['**/node_modules', '**/.cache', 'cache', 'tmp'],
      sqlite: 'node',
      channelKeys: ['channels'],
    },
    chat: {
      path: '/v1/chat/completions',
      model: 'openclaw',
      probe: {
        // An incognito session is never written to disk, and no other session can search it.
        headers: { 'x-openclaw-session-key': 'dashboard:incognito-{{id}}' },
        // After a refused key it leaves the provider alone for 30 s or more, also across a restart with a new key.
        retryStatus: 500,
      },
    },
  },
}
