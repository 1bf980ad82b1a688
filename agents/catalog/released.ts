// Revisions and launch records are known by digests, and those of the first release covered its built-in manifests and
// Dockerfiles. These values stand for them in every later release, so that an upgrade is no change of any spec.
// Never edit them.

export interface Released {
  /** The digests of the manifest and of the image's build context. */
  manifest: string
  context: string
  /** The default version of the releases that put no version label on a sandbox. */
  version?: string
  /** By process: its command and its variables. */
  launches: Record<string, [command: string[], env: Record<string, string>]>
}

const HERMES_ENV = { HERMES_HOME: '{{home}}', HERMES_DISABLE_LAZY_INSTALLS: '1' }

export const released: Record<string, Released> = {
  hermes: {
    version: '0.19.0',
    manifest: '02afa81746f47d1919ab324bd278b105',
    context: '26cdb509fcc8d5eaf260035796f16372',
    launches: {
      api: [
        ['hermes', 'gateway', 'run'],
        {
          ...HERMES_ENV,
          API_SERVER_ENABLED: 'true',
          API_SERVER_HOST: '127.0.0.1',
          API_SERVER_PORT: '{{port}}',
          API_SERVER_KEY: '{{serverKey}}',
          API_SERVER_MODEL_NAME: '{{name}}',
        },
      ],
      dashboard: [
        ['hermes', 'dashboard', '--host', '127.0.0.1', '--port', '{{port}}', '--skip-build', '--no-open'],
        HERMES_ENV,
      ],
    },
  },
  openclaw: {
    version: '2026.9.6',
    manifest: 'ad69df291070855501eba895351a5ba4',
    context: '78cceaffc8e08a94cc03e5d3e637906e',
    launches: {
      api: [
        ['openclaw', 'gateway', 'run', '--port', '{{port}}'],
        {
          OPENCLAW_STATE_DIR: '{{home}}',
          OPENCLAW_GATEWAY_TOKEN: '{{serverKey}}',
          OPENCLAW_DISABLE_BONJOUR: '1',
          OPENCLAW_NO_RESPAWN: '1',
          OPENCLAW_NO_AUTO_UPDATE: '1',
        },
      ],
    },
  },
  echo: {
    manifest: '5562c60663cc34e497eee370564b770d',
    context: 'ef19758e232ffc4f01293a3503221b4b',
    launches: {
      api: [
        ['sandkeeper-echo.cjs'],
        { ECHO_PORT: '{{port}}', ECHO_NAME: '{{name}}', ECHO_HOME: '{{home}}', ECHO_KEY: '{{serverKey}}' },
      ],
    },
  },
}
