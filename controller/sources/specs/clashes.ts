import { builtInAgents } from '../../../agents/catalog/index.ts'
import { type Finding, portRequest } from '../../../reconcilers/spec/valid-spec.ts'
import { type SpecDocument, nameOf } from './documents.ts'
import { textOf } from './parse.ts'
import { renameClashes } from './renames.ts'

/** Names that come twice, and ports that are pinned twice on one host. */
export function* clashes(
  all: SpecDocument[],
  hostNameOf: (sandbox: SpecDocument) => string,
): Generator<[SpecDocument, Finding]> {
  const first = new Map<string, [SpecDocument, string[]]>()
  const earlier = (key: string, found: SpecDocument, path: string[]): string | undefined => {
    const [other, at = []] = first.get(key) ?? []
    if (!other) first.set(key, [found, path])
    return other && `${nameOf(other)} (${other.source.file}:${other.parsed.locate(at).line})`
  }
  yield* renameClashes(all)
  for (const found of all) {
    const kind = textOf(found.document.kind)
    const name = nameOf(found)
    const path = ['metadata', 'name']
    const twin = name === 'undefined' ? undefined : earlier(`${kind} ${name}`, found, path)
    const builtIn = kind === 'Agent' && builtInAgents.has(name)
    if (twin || builtIn) {
      const message = builtIn ? `${name} is a built-in agent` : `there is already a ${kind} ${twin}`
      yield [found, { path, code: 'spec.duplicate', message, next: 'Rename one of them.' }]
    }
    if (!found.valid || found.document.kind !== 'Sandbox') continue
    for (const [port, request] of Object.entries(found.document.spec.ports ?? {})) {
      const { pinned } = portRequest(request)
      const at = ['spec', 'ports', port]
      const rival = pinned && earlier(`port ${pinned} on ${hostNameOf(found)}`, found, at)
      if (!rival) continue
      const message = `port ${pinned} is also pinned by ${rival}`
      yield [found, { path: at, code: 'spec.port-clash', message, next: 'Pin another port, or use auto.' }]
    }
  }
}
