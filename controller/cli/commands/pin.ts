import { pin as pinCommit, type PinDocument, unpin as releasePins } from '../../operations/pin.ts'
import { shortCommit } from '../../sources/git/commit.ts'
import { callerOf } from '../caller.ts'
import type { Handler } from '../verb.ts'

const describe = ({ pins }: PinDocument, state: string, next: string): string | undefined =>
  pins.length > 0
    ? [...pins.map(({ source, commit }) => `${source} is ${state} ${shortCommit(commit)}.`), next].join('\n')
    : undefined

export const pin: Handler = ([commit = ''], options) =>
  pinCommit(callerOf(options), commit).map((report) => ({
    ...report,
    text: describe(
      report.json,
      'pinned at',
      'A running watcher applies that commit, and no other until: sandkeeper unpin',
    ),
  }))

export const unpin: Handler = (_, options) =>
  releasePins(callerOf(options)).map((report) => ({
    ...report,
    text: describe(report.json, 'no longer pinned at', 'A running watcher applies the newest commit.'),
  }))

pin.blank = unpin.blank = { pins: [] }
