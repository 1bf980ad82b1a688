import { Type } from 'typebox'
import { annotated, closed } from '../../../agents/shared/schema-parts.ts'
import { about, either, optional, url } from './parts.ts'
import { Secret } from './secret.ts'

const access = {
  allowedUsers: optional(either([Type.Array(Type.String()), Type.String()], about('Who may talk to the agent.'))),
  allowAll: optional(Type.Boolean(about('Let everyone talk to the agent.'))),
}

export const Channels = closed({
  slack: optional(closed({ botToken: Secret('xoxb-...'), appToken: Secret('xapp-...'), ...access })),
  telegram: optional(
    closed({
      botToken: Secret('From BotFather.'),
      apiUrl: optional(annotated(url, { description: 'A Bot API server of your own.' })),
      ...access,
    }),
  ),
  discord: optional(closed({ botToken: Secret("From Discord's Developer Portal."), ...access })),
})
