// Text that cannot arrive as its author means it: variables that nothing expands, and values too long to pass on.
import type { Manifest } from '../../agents/shared/manifest.ts'
import { mapValues } from '../model/values.ts'
import type { Finding } from './valid-spec.ts'
import { mountedIn } from './mounts.ts'
import { pathsIn, textsIn } from './references.ts'
import type { HostSpec, SandboxSpec } from './schema.ts'

export function* checkSandboxText(spec: SandboxSpec): Generator<Finding> {
  const { env, checks, mcpServers, image, channels = {}, openshell } = spec
  for (const [path, text] of textsIn({ env })) {
    if (path.length === 2)
      yield* unexpanded(path, text, (name) => `For this shell's value, write { fromEnv: ${name} }.`)
  }
  const users = mapValues<{ allowedUsers?: unknown }, object>(channels, ({ allowedUsers }) => ({ allowedUsers }))
  const args = typeof image === 'object' ? image.args : undefined
  for (const [path, text] of textsIn({ channels: users, image: { args }, openshell })) yield* unexpanded(path, text)
  for (const { path, value } of [...pathsIn(spec), ...mountedIn(spec)]) yield* unexpanded(path, value, () => FOR_A_PATH)
  yield* tooLong({ env, checks, mcpServers, image })
}

export function* checkAgentText({ env, processes, image }: Manifest): Generator<Finding> {
  const next = (name: string): string => `Set the variable under a Sandbox's env, as { fromEnv: ${name} }.`
  for (const [path, text] of textsIn({ env, processes: mapValues(processes, (each) => ({ env: each.env })) })) {
    yield* unexpanded(path, text, next)
  }
  yield* tooLong({ env, processes, image })
}

export function* checkHostText({ snapshotDir, alerts }: HostSpec): Generator<Finding> {
  for (const [path, text] of textsIn({ snapshotDir, alerts })) yield* unexpanded(path, text, () => FOR_A_PATH)
}

const FOR_A_PATH = 'Write the path itself; ~/ is your home folder.'

/** Without braces only a whole word in capitals at the start counts, since `$` has other uses. */
const VARIABLE = /\$\{([A-Za-z_]\w{0,127})[}:]|^\$([A-Z][A-Z_]{1,127})(?:$|[/:])/

function* unexpanded(
  path: string[],
  text: string,
  next = (_name: string) => 'Write the value itself.',
): Generator<Finding> {
  const [, braced, name = braced] = VARIABLE.exec(text) ?? []
  if (!name) return
  const message = `${path.join('.')} names the variable ${name}, which is not expanded here`
  yield { path, code: 'spec.unexpanded', severity: 'warning', message, next: next(name) }
}

/** Linux's bound on one argument or one NAME=value of a process, with its final NUL. */
const MAX_ARGUMENT_BYTES = 128 << 10

function* tooLong(fields: object): Generator<Finding> {
  for (const [path, text] of textsIn(fields)) {
    const key = path.at(-1) ?? ''
    const limit = MAX_ARGUMENT_BYTES - 1 - (/^\d+$/.test(key) ? 0 : `${key}=`.length)
    // A character has at most three bytes.
    if (3 * text.length <= limit) continue
    const bytes = new TextEncoder().encode(text).length
    if (bytes <= limit) continue
    const message = `${path.join('.')} has ${bytes} bytes, and a process can be given at most ${limit} (128 KiB)`
    yield { path, code: 'spec.too-long', message, next: 'Put the value into a file, and name that under files.' }
  }
}
