// What a schema cannot say about a Sandbox's `verify`.
import { getOwn } from '../model/values.ts'
import type { Expansion } from './expand/expansion.ts'
import { inferenceChecks } from './expand/inference.ts'
import { didYouMean } from './suggest.ts'
import type { Finding, ValidSpec } from './valid-spec.ts'

const CHANNEL_CHECKS = { slack: 'SlackReachable', telegram: 'TelegramReachable', discord: 'DiscordReachable' }

export function* checkVerify(
  { spec, agent }: Pick<ValidSpec, 'spec' | 'agent'>,
  { settings }: Expansion,
): Generator<Finding> {
  const { chat, checks = [] } = spec.verify ?? {}
  if (chat && !agent.manifest.chat) {
    yield {
      path: ['verify', 'chat'],
      code: 'spec.unsupported',
      message: `agent ${spec.agent} has no chat endpoint`,
      next: 'Set chat in the Agent document, or set verify.chat to false and name a check in verify.checks.',
    }
  }
  const names = [
    ...Object.keys(spec.checks ?? {}),
    ...inferenceChecks(settings).map(({ name }) => name),
    ...Object.keys(spec.channels ?? {}).flatMap((channel) => getOwn(CHANNEL_CHECKS, channel) ?? []),
  ]
  for (const [index, name] of checks.entries()) {
    if (names.includes(name)) continue
    yield {
      path: ['verify', 'checks', `${index}`],
      code: 'spec.unknown-check',
      message: `this sandbox has no check "${name}"`,
      next: names.length > 0 ? didYouMean(name, names) : 'Declare it under checks, or remove it here.',
    }
  }
}
