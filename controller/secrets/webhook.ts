import type { Problem } from '../../reconcilers/model/problem.ts'
import { referenceOf } from '../../reconcilers/spec/fields/secret.ts'
import type { HostSpec } from '../../reconcilers/spec/schema.ts'
import type { SecretMemory } from './memory.ts'
import { isPlain, type SecretReader } from './reader.ts'

export interface Webhook {
  url?: string
  /** The Host has one that cannot be read. Alarms are then left for a run that can read it. */
  isUnreadable: boolean
  /** Only warnings. */
  problems: Problem[]
}

/** With a watcher's `memory`, the URL that was last read stands in while its source fails. */
export async function readWebhook(reader: SecretReader, { alerts }: HostSpec, memory?: SecretMemory): Promise<Webhook> {
  if (!alerts?.webhook) return { isUnreadable: false, problems: [] }
  const reference = referenceOf(alerts.webhook)
  const read = await reader.read(alerts.webhook)
  if (read.isOk()) {
    if (memory) memory.webhook = { reference, url: read.value }
    return { url: read.value, isUnreadable: false, problems: [] }
  }
  const url = memory?.webhook?.reference === reference ? memory.webhook.url : undefined
  const why: Problem = { ...read.error, severity: 'warning', message: `alerts.webhook: ${read.error.message}` }
  return { url, isUnreadable: !url, problems: isPlain(alerts.webhook) && !memory ? [] : [why] }
}
