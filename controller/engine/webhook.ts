import { hostname } from 'node:os'
import { err, ok, okAsync, ResultAsync } from 'neverthrow'
import { warning } from '../../reconcilers/model/problem.ts'
import { milliseconds } from '../../reconcilers/model/values.ts'
import type { Specs } from '../sources/specs/load.ts'
import type { AsyncResult } from '../util/result.ts'
import type { Machine } from './dependencies.ts'

const SLACK_ESCAPES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;' }

const NOT_READY_AFTER = '2m'

export interface AlertSettings {
  /** The webhook. Without one, alarms go only to the events. */
  url?: string
  hostName?: string
  notReadyAfterMs: number
}

export const getAlertSettings = (
  { host, hostName }: Pick<Specs, 'host' | 'hostName'>,
  url?: string,
): AlertSettings => ({
  url,
  hostName,
  notReadyAfterMs: milliseconds(host.alerts?.notReadyAfter ?? NOT_READY_AFTER),
})

/** Posts an alert, and fails unless the webhook took it. Without a webhook, it succeeds. */
export function postAlert(host: Machine, { url, hostName }: AlertSettings, message: string): AsyncResult<void> {
  if (!url) return okAsync()
  const sender = hostName ? `${hostname()} (Host ${hostName})` : hostname()
  const text = `sandkeeper on ${sender}: ${message}`.replace(/[&<>]/g, (mark) => SLACK_ESCAPES[mark] ?? mark)
  return ResultAsync.fromSafePromise(host.post(url, { text })).andThen((taken) =>
    taken ? ok() : err(warning('alert.failed', 'alerts.webhook did not accept an alert; the delivery will be retried')),
  )
}
