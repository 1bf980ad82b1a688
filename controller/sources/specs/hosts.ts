// Which Host a sandbox belongs to, which Host this machine is, and a Host's own settings.
import { hostname } from 'node:os'
import { dirname } from 'node:path'
import { err, ok, type Result } from 'neverthrow'
import { type Problem, problem } from '../../../reconcilers/model/problem.ts'
import type { Finding } from '../../../reconcilers/spec/valid-spec.ts'
import { isFolder } from '../../../reconcilers/spec/fields/backup.ts'
import { pathsIn, secretsIn } from '../../../reconcilers/spec/references.ts'
import type { HostSpec } from '../../../reconcilers/spec/schema.ts'
import { didYouMean } from '../../../reconcilers/spec/suggest.ts'
import { valueAt } from '../../../reconcilers/model/values.ts'
import { COMMAND_FOLDER } from '../../secrets/sources.ts'
import { type SpecDocument, nameOf } from './documents.ts'
import { textOf } from './parse.ts'
import { expandHome, resolvePath } from '../../util/paths.ts'

/** The Host that a Sandbox names, or the only one. It reads a document that has not been validated yet. */
export function hostOf(
  { parsed }: SpecDocument,
  hosts: SpecDocument<'Host'>[],
): Result<SpecDocument<'Host'> | undefined, Finding> {
  const named = valueAt(parsed.data, ['spec', 'host'])
  const names = hosts.map(nameOf)
  if (named === undefined) {
    if (hosts.length <= 1) return ok(hosts[0])
    const next = `Set spec.host to one of: ${names.join(', ')}.`
    return err({
      path: [],
      onKey: true,
      code: 'spec.no-host',
      message: 'there are several Hosts, and spec.host is not set',
      next,
    })
  }
  const host = hosts[names.indexOf(textOf(named))]
  const next = didYouMean(textOf(named), names)
  return host
    ? ok(host)
    : err({ path: ['host'], code: 'spec.unknown-host', message: `there is no Host "${textOf(named)}"`, next })
}

/** The Host that was asked for, or else the only one, or else the one with this machine's name. */
export function chooseHost(
  hosts: SpecDocument<'Host'>[],
  asked: string | undefined,
): Result<SpecDocument<'Host'> | undefined, Problem> {
  if (asked === undefined && hosts.length <= 1) return ok(hosts[0])
  const names = hosts.map(nameOf)
  const host = hosts[names.indexOf(asked ?? names.find(isThisMachine) ?? '')]
  if (host) return ok(host)
  if (asked === undefined) {
    const message = `there are several Hosts, and none has this machine's name, ${hostname()}`
    return err(problem('host.unknown', message, `Add --host with one of: ${names.join(', ')}.`))
  }
  const next = hosts.length > 0 ? didYouMean(asked, names) : 'Leave out --host, or add a Host document.'
  return err(problem('host.unknown', `there is no Host "${asked}"`, next))
}

export function isThisMachine(name: string): boolean {
  const machine = hostname().toLowerCase()
  return [machine, machine.split('.')[0]].includes(name.toLowerCase())
}

/** Its paths are made absolute, since other files' sandboxes use them. */
export function settingsOf(host: SpecDocument<'Host'> | undefined): HostSpec {
  if (!host?.valid) return {}
  const absolute = (path: string): string => resolvePath(dirname(host.parsed.file), path)
  const { snapshotDir, defaults, overrides, ...rest } = host.document.spec ?? {}
  const settings = structuredClone(rest)
  for (const { path, value } of pathsIn(settings)) setAt(settings, path, absolute(value))
  if (settings.backup && isFolder(settings.backup.repository))
    settings.backup.repository = absolute(expandHome(settings.backup.repository.replace(/^local:/, '')))
  runCommandsIn(dirname(host.parsed.file), settings)
  return { ...settings, snapshotDir: snapshotDir && absolute(expandHome(snapshotDir)) }
}

export function runCommandsIn(folder: string, spec: object): void {
  for (const { secret } of secretsIn(spec)) if ('fromCommand' in secret) Reflect.set(secret, COMMAND_FOLDER, folder)
}

/** `path` may lead through lists. */
export function setAt(data: object, path: string[], value: unknown): void {
  const parent = path.slice(0, -1).reduce((inner, key) => Reflect.get(inner, key) as object, data)
  Reflect.set(parent, String(path.at(-1)), value)
}
