import type { AgentDefinition } from '../shared/definition.ts'
import { echo } from './echo/manifest.ts'
import { additions as hermesAdditions } from './hermes/additions.ts'
import { channelSupport as hermesChannels } from './hermes/channels.ts'
import { cron } from './hermes/cron.ts'
import { hermes } from './hermes/manifest.ts'
import { release } from './hermes/release.ts'
import { getVariant as getHermesVariant } from './hermes/variants.ts'
import { additions as openClawAdditions } from './openclaw/additions.ts'
import { channelSupport as openClawChannels } from './openclaw/channels.ts'
import { openclaw } from './openclaw/manifest.ts'
import { getVariant as getOpenClawVariant } from './openclaw/variants.ts'

export const builtInAgents: ReadonlyMap<string, AgentDefinition> = new Map(
  Object.entries({
    hermes: {
      ...hermes,
      release,
      getVariant: getHermesVariant,
      cron,
      portsWithoutLogin: ['dashboard'],
      additions: hermesAdditions,
      channels: hermesChannels,
    },
    openclaw: {
      ...openclaw,
      getVariant: getOpenClawVariant,
      dashboardPort: 'api',
      additions: openClawAdditions,
      channels: openClawChannels,
    },
    echo,
  }),
)

/** The agent that `init` writes, by runtime. */
export const starterAgents = { openshell: 'hermes', local: 'echo' } as const
