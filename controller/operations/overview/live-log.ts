import { URL_PASSWORD } from '../../../reconcilers/spec/check-literals.ts'
import { LABELLED } from '../../engine/log-quote.ts'
import { HIDDEN } from '../../secrets/redact.ts'
import type { AsyncResult } from '../../util/result.ts'
import type { Caller } from '../caller.ts'
import { logs } from '../logs.ts'

/** Follows a log until the signal aborts. A page has onlookers, so values that are labelled as secrets go too. */
export const liveLog = (
  caller: Caller,
  name: string,
  process: string | undefined,
  show: (text: string) => void,
): AsyncResult<unknown> =>
  logs(caller, name, { process }, (text) => {
    show(text.replace(new RegExp(URL_PASSWORD, 'g'), HIDDEN).replace(LABELLED, HIDDEN))
    return true
  })
