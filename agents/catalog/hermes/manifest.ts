import type { AgentDefinition } from '../../shared/definition.ts'
import { credentialPatterns } from './credentials.ts'
import { render } from './render.ts'

/** Without it, `hermes profile use` would send the next launch to a home that we do not manage. */
const PROFILE = '--profile=default'

export const PROBE_SESSION = 'sandkeeper-verify'

const STATUS_FILE = 'gateway_state.json'
const DRAIN_FILE = '.drain_request.json'

/** While it loads its plugins, it answers nothing for several seconds. */
const HEALTH_TIMEOUT = '10s'

/** Also for an installation of unknown version, so it must work on every release. variants.ts has the others. */
export const hermes: AgentDefinition = {
  builtIn: { version: 'v1.0.8' },
  render,
  manifest: {
    home: '/sandbox/.hermes',
    marker: '/run/nemoclaw/hermes-api-port',
    env: { HERMES_HOME: '{{home}}', HERMES_DISABLE_LAZY_INSTALLS: '1' },
    privateNamesEnv: { HERMES_ALLOW_PRIVATE_URLS: 'true' },
    processes: {
      api: {
        command: ['hermes', 'gateway', 'run', PROFILE],
        range: '8642-8652',
        health: '/health',
        healthTimeout: HEALTH_TIMEOUT,
        restartStatuses: [75],
        fatalStatuses: [78],
        // /health/detailed serves this file. Reading it needs no server key, which may have changed since the launch.
        channelStatus: {
          file: STATUS_FILE,
          stateKey: 'platforms.{{channel}}.state',
          timeKey: 'platforms.{{channel}}.updated_at',
          connected: 'connected',
        },
        drain: {
          file: DRAIN_FILE,
          content: '{"action":"drain","principal":"sandkeeper"}',
          statusFile: STATUS_FILE,
          acknowledged: { gateway_state: 'draining' },
          idle: { active_agents: 0 },
          timeout: '3m',
        },
        // After SIGTERM it waits up to 30 s for scheduled jobs, and then records the turns that it interrupts.
        stopTimeout: '60s',
        env: {
          // Otherwise /restart starts a detached copy, which no launch record covers.
          HERMES_GATEWAY_EXTERNAL_SUPERVISOR: '1',
          API_SERVER_ENABLED: 'true',
          API_SERVER_HOST: '127.0.0.1',
          API_SERVER_PORT: '{{port}}',
          API_SERVER_KEY: '{{serverKey}}',
          API_SERVER_MODEL_NAME: '{{name}}',
        },
      },
      dashboard: {
        command: [
          'hermes',
          'dashboard',
          '--host',
          '127.0.0.1',
          '--port',
          '{{port}}',
          '--skip-build',
          '--no-open',
          PROFILE,
        ],
        range: '18789-18799',
        health: '/api/status',
        healthTimeout: HEALTH_TIMEOUT,
      },
    },
    // OpenShell matches the resolved interpreter, not the virtual environment's link to it.
    binaries: ['/usr/bin/python3*', '/usr/local/bin/python3*', '/usr/bin/curl'],
    readablePaths: ['/opt/hermes'],
    config: {
      file: 'config.yaml',
      format: 'yaml',
      defaults: {
        'updates.check': false,
        'plugins.auto_update_check_hours': 0,
        'plugins.auto_apply': false,
        // With its own 10 s, Hermes drops a channel's plugin on a busy machine.
        'plugins.load_timeout_seconds': 120,
        'web.keyless_fallback': false,
        'web.keyless_rescue': false,
      },
    },
    envFile: '.env',
    pidFile: { file: 'gateway.pid', arguments: 'gateway' },
    runtimeFiles: [
      'gateway.pid',
      'gateway.lock',
      STATUS_FILE,
      DRAIN_FILE,
      'gateway-starts.log',
      'cron.pid',
      'processes.json',
      'spawn-ledger.json*',
      '.disk_reserve',
      '*.sock',
      'state/*.sock',
    ],
    writablePaths: ['*'],
    state: {
      credentials: credentialPatterns.current,
      secretKeys: ['password_hash', 'encoding_aes_key', 'encrypt_key', 'session_key', 'bearer', 'jwt'],
      regenerable: [
        '**/__pycache__',
        '**/node_modules',
        '**/.venv',
        '**/.cache',
        'backups',
        'cache/scratch',
        'installs',
        'tools',
      ],
      history: '.hermes_history',
      sqlite: 'python3',
      channelFiles: ['platforms', 'pairing', 'whatsapp', 'channel_directory.json', 'gateway.json'],
      channelKeys: ['platforms', 'gateway.platforms', 'telegram', 'slack', 'discord', 'whatsapp'],
    },
    startLimit: { starts: 5, within: '120s' },
    chat: {
      path: '/v1/chat/completions',
      // Hermes stores every conversation, and also dumps a request that its model refused. It never reuses a deleted id.
      probe: {
        headers: { 'X-Hermes-Session-Id': `${PROBE_SESSION}-{{id}}` },
        delete: `/api/sessions/${PROBE_SESSION}-{{id}}`,
        files: [`sessions/*${PROBE_SESSION}*`],
      },
    },
  },
}
