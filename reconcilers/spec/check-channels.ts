// Who may talk to the agent. Paths are relative to a Sandbox's `spec`.
import { type ChannelName, normaliseAllowlist } from '../../agents/shared/channels.ts'
import { isObject, valueAt } from '../model/values.ts'
import type { Finding, ValidSpec } from './valid-spec.ts'

type Subject = Pick<ValidSpec, 'spec' | 'agent'>

/** Refuses an allowlist that admits nobody or more than it names, and warns of settings that reach past one. */
export function* checkChannels(subject: Subject): Generator<Finding> {
  for (const [name, { allowAll, allowedUsers }] of Object.entries(subject.spec.channels ?? {})) {
    const fault = (message: string, next: string): Finding => {
      return { path: ['channels', name], onKey: true, code: 'spec.allowlist', message, next }
    }
    const users = normaliseAllowlist(allowedUsers)
    if (allowAll && allowedUsers !== undefined) {
      yield fault(`${name} has both allowedUsers and allowAll`, 'Keep one of them.')
    } else if (!allowAll && users.length === 0) {
      yield fault(`${name} allows nobody`, 'List user ids under allowedUsers, or set allowAll: true.')
    } else if (users.includes('*')) {
      yield fault(`"*" in allowedUsers of ${name} would admit everyone`, 'If you mean that, set allowAll: true.')
    } else if (allowedUsers) {
      if (name === 'discord') yield* checkDiscordIds(allowedUsers)
      yield* checkBypasses(subject, name as ChannelName)
    }
  }
}

/** Hermes would take a name for whoever has it as a nickname, which any member of a server can choose. */
function* checkDiscordIds(allowedUsers: string | string[]): Generator<Finding> {
  for (const [index, entry] of [allowedUsers].flat().entries()) {
    if (normaliseAllowlist(entry).every((user) => /^[1-9]\d{16,19}$/.test(user))) continue
    yield {
      path: ['channels', 'discord', 'allowedUsers', ...(Array.isArray(allowedUsers) ? [`${index}`] : [])],
      code: 'spec.allowlist',
      message: 'allowedUsers of discord takes only user ids, which have 17 to 20 digits',
      next: 'In Discord, turn on Developer Mode, right-click the user, and choose "Copy User ID".',
    }
  }
}

const ADMITS_NOBODY = ['false', 'none', 'allowlist', 'disabled']

function* checkBypasses({ spec, agent }: Subject, name: ChannelName): Generator<Finding> {
  const allowed = Object.values(spec.channels ?? {}).flatMap(({ allowedUsers }) => normaliseAllowlist(allowedUsers))
  // A list that serves several channels writes an id as discord:123.
  const isHarmless = (entry: string): boolean =>
    ADMITS_NOBODY.includes(entry.toLowerCase()) || allowed.includes(entry.replace(/^\w+:/, ''))
  for (const field of agent.channels?.bypasses[name] ?? []) {
    const path = field.split('.')
    const values: unknown[] = [valueAt(spec, path) ?? []].flat()
    if (!values.some(isObject) && normaliseAllowlist(values.map(String)).every(isHarmless)) continue
    yield {
      path,
      onKey: true,
      severity: 'warning',
      code: 'spec.allowlist',
      message: `${field} can admit senders who are not in allowedUsers of ${name}`,
      next: 'Remove it, unless you mean that.',
    }
  }
}
