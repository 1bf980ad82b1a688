import type { Diagnostics } from '../../shared/diagnostics.ts'
import { serviceExtras } from './additions.ts'

export const hermesDiagnostics: Diagnostics = {
  python: {
    distribution: 'hermes-agent',
    extras: [
      { name: 'messaging', module: 'aiohttp', purpose: 'the API server', isNeeded: () => true },
      {
        name: 'messaging',
        module: 'telegram',
        purpose: 'Telegram',
        isNeeded: ({ credentials }) => credentials.includes('TELEGRAM_BOT_TOKEN'),
      },
      {
        name: 'messaging',
        module: 'discord',
        purpose: 'Discord',
        isNeeded: ({ credentials }) => credentials.includes('DISCORD_BOT_TOKEN'),
      },
      {
        name: 'slack',
        module: 'slack_bolt',
        purpose: 'Slack',
        isNeeded: ({ credentials }) => credentials.includes('SLACK_BOT_TOKEN'),
      },
      {
        name: 'mcp',
        module: 'mcp',
        purpose: 'MCP servers',
        isNeeded: ({ config }) => Object.keys(config).some((key) => key.startsWith('mcp_servers.')),
      },
      {
        name: 'web',
        module: 'fastapi',
        purpose: 'the dashboard',
        isNeeded: ({ ports }) => ports.includes('dashboard'),
      },
      ...serviceExtras.map(({ name, module, purpose, isNeeded }) => ({
        name,
        module,
        purpose,
        isNeeded: ({ config }: { config: Record<string, unknown> }) => isNeeded((key) => config[key]),
      })),
    ],
  },
  modules:
    `agent aiohttp anthropic asyncio cron discord gateway hermes_cli hermes_plugins hermes_state httpcore httpx mcp openai
    plugins run_agent slack_bolt slack_sdk telegram tools uvicorn`.split(/\s+/),
}
