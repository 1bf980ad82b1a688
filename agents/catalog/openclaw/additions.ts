import type { Addition } from '../../shared/definition.ts'
import { isAtLeast } from '../version.ts'

/** The earliest release that the plugins accept. These channels were once part of OpenClaw itself. */
const FIRST_WITH_PLUGIN = '2026.5.28'

const channels: Addition[] = Object.entries({ slack: 'Slack', discord: 'Discord' }).map(([channel, title]) => ({
  what: `OpenClaw's ${title} plugin`,
  field: `channels.${channel}`,
  isLacking: (setting, { VERSION = '' }) =>
    setting(`channels.${channel}.enabled`) === true && isAtLeast(VERSION, FIRST_WITH_PLUGIN),
}))

export const additions: Addition[] = [
  ...channels,
  {
    what: "OpenClaw's Brave plugin",
    field: 'webSearch',
    isLacking: (setting, { VERSION = '' }) =>
      setting('tools.web.search.provider') === 'brave' && isAtLeast(VERSION, FIRST_WITH_PLUGIN),
  },
]
