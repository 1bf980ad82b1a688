// Readers of the CLI's output. What they cannot read is an error, never an empty list.
import { stripVTControlCharacters } from 'node:util'
import { type Static, type TSchema, Type } from 'typebox'
import { err, ok, Result } from 'neverthrow'
import { problem, type Problem } from '../../../reconcilers/model/problem.ts'
import { isObject, weakMemoize } from '../../../reconcilers/model/values.ts'
import type { Finished } from '../../util/run.ts'
import { conform, parseJson } from '../../util/format.ts'
import type { Denial, ForwardRow } from '../runtime.ts'

const unreadable = (what: string, why: string): Problem =>
  problem('openshell.unreadable', `could not read OpenShell's ${what}: ${why}`, 'Run "openshell status".')

export const readJson = <T extends TSchema>(what: string, schema: T, text: string): Result<Static<T>, Problem> =>
  parseJson(text)
    .andThen((data) => conform(schema, data))
    .mapErr((why) => unreadable(what, why))

export interface Page<T> {
  items: T[]
  /** Undefined for a bare array, which does not say whether more follows. */
  token?: string
}

const listOf = weakMemoize((item: TSchema) => Type.Array(item))

export function readPage<T extends TSchema>(key: string, item: T, text: string): Result<Page<Static<T>>, Problem> {
  return parseJson(text)
    .andThen((data) => {
      const token = isObject(data) ? String(data.next_page_token ?? '') : undefined
      return conform(listOf(item), isObject(data) ? data[key] : data).map((items) => ({
        items: items as Static<T>[],
        token,
      }))
    })
    .mapErr((why) => unreadable(`list of ${key}`, why))
}

const linesOf = (text: string): string[] =>
  stripVTControlCharacters(text)
    .split('\n')
    .map((line) => line.trim())
    .filter(Boolean)

/** Errors are coloured, and wrapped inside a drawn frame. */
export const unwrap = (stderr: string): string =>
  linesOf(stderr)
    .map((line) => line.replace(/^(Error:)?\s*(\u00d7|\u2502|[\u251c\u2570]\u2500\u25b6)?\s*/, ''))
    .join(' ')
    .replace(/\s+/g, ' ')
    .trim()

const JsonForward = Type.Object({
  sandbox: Type.String(),
  workspace: Type.Optional(Type.String()),
  bind_address: Type.String(),
  port: Type.Integer(),
  pid: Type.Integer(),
  alive: Type.Boolean(),
})

export function readForwardList({ stdout, stderr }: Finished): Result<ForwardRow[], Problem> {
  if (/^\s*[[{]/.test(stdout)) {
    return readPage('forwards', JsonForward, stdout).map(({ items }) =>
      items.map(({ sandbox, workspace, bind_address: bind, port, pid, alive }) => ({
        sandbox,
        workspace,
        bind,
        port,
        pid,
        alive,
      })),
    )
  }
  const [header, ...rows] = linesOf(stdout)
  if (/^No active forwards/m.test(header ?? linesOf(stderr).join('\n')) && rows.length === 0) return ok([])
  if (!/^SANDBOX\s+BIND\s+PORT\s+PID\s+STATUS$/.test(header ?? ''))
    return err(unreadable('forward list', 'the output is not a table'))
  return Result.combine(
    rows.map((row) => {
      const [, sandbox, bind, port, pid, status] =
        /^(\S+)\s+(\S+)\s+(\d{1,5})\s+(\d+)\s+(running|dead)$/.exec(row) ?? []
      if (!sandbox || !bind) return err(unreadable('forward list', 'a row has an unknown form'))
      return ok({ sandbox, bind, port: Number(port), pid: Number(pid), alive: status === 'running' })
    }),
  )
}

export function readAttachments({ stdout, stderr }: Finished): Result<string[], Problem> {
  const [header = unwrap(stderr), ...rows] = linesOf(stdout)
  if (header.startsWith('No providers attached')) return ok([])
  if (!/^NAME\s+TYPE\b/.test(header)) return err(unreadable('list of attached providers', 'the output is not a table'))
  return ok(rows.map((row) => row.split(/\s+/)[0] ?? ''))
}

function getDenialCause(line: string): Denial['cause'] {
  if (/upgrade is not supported for REST/.test(line)) return 'websocket'
  return /request body credential/.test(line) ? 'stale-placeholder' : undefined
}

/** Lines name a connection, `/usr/bin/curl(7) -> host:443`, a request, `GET https://host/path`, or a name lookup. */
export function readDenials(log: string): Denial[] {
  return linesOf(log).flatMap((line): Denial[] => {
    // OpenShell also logs a host that it cannot resolve, and a misplaced credential, as denied. No rule would help there.
    if (/DNS resolution failed|engine:credential-binding/.test(line)) return []
    const [, rest = ''] = /\b(?:NET|HTTP):\S+ .*?\bDENIED (.*)/.exec(line) ?? []
    const [, name] = /^([\w.-]+) .*\[reason:policy_dns_ineligible\]/.exec(rest) ?? []
    if (name) return [{ host: name }]

    const cause = getDenialCause(rest)
    const [, binary] = /^(\/\S*?)(?:\(\d+\))? /.exec(rest) ?? []
    const [, method, url] = /\b([A-Z]+) (https?:\/\/\S+)/.exec(rest) ?? []
    if (url && URL.canParse(url)) {
      const { hostname: host, port, protocol, pathname } = new URL(url)
      const request = binary && !cause ? undefined : `${method} ${pathname}`
      return [{ host, port: Number(port || (protocol === 'https:' ? 443 : 80)), binary, request, cause }]
    }
    const [, host, port] = /(?:^|-> )([\w.-]+):(\d+)\b/.exec(rest) ?? []
    return host ? [{ host, port: Number(port), binary, cause }] : []
  })
}
