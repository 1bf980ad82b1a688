import type { AgentDefinition } from '../../shared/definition.ts'

export const echo: AgentDefinition = {
  builtIn: {},
  manifest: {
    home: '/sandbox/.echo',
    processes: {
      api: {
        command: ['sandkeeper-echo.cjs'],
        range: '18600-18699',
        health: '/health',
        env: { ECHO_PORT: '{{port}}', ECHO_NAME: '{{name}}', ECHO_HOME: '{{home}}', ECHO_KEY: '{{serverKey}}' },
      },
    },
    binaries: ['/usr/local/bin/node', '/usr/bin/node'],
    config: { file: 'config.json', format: 'json' },
    chat: { path: '/v1/chat/completions' },
  },
}
