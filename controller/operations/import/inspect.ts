// What a sandbox shows of its agent: through the helper while it runs, and through the engine otherwise.
import { collect } from '../../../agents/archive/entry.ts'
import { readTar } from '../../../agents/archive/tar.ts'
import { portIn } from '../../../agents/shared/marker.ts'
import type { Reply } from '../../../agents/shared/protocol.ts'
import { DEFAULT_MARKER } from '../../../agents/shared/layout.ts'
import type { Manifest } from '../../../agents/shared/manifest.ts'
import type { Range } from '../../../reconcilers/model/desired.ts'
import type { ContainerEngine, Runtime } from '../../runtimes/runtime.ts'
import type { Specs } from '../../sources/specs/load.ts'

interface Peer {
  /** The agents whose homes it has. */
  agents: string[]
  apiPort(manifest: Manifest): Promise<number | undefined>
  discovered?: Reply<'discover'>
}

const ANY_PORT: Range = [1024, 65535]

export async function inspectCandidate(
  runtime: Runtime,
  name: string,
  { ready, container }: { ready: boolean; container?: string },
  agents: Specs['agents'],
): Promise<Peer> {
  const homes = [...agents.values()].map(({ manifest }) => manifest.home)
  const withHomeIn = (found: string[]): string[] =>
    [...agents].flatMap(([agent, { manifest }]) => (found.includes(manifest.home) ? agent : []))
  const discovered = ready ? await runtime.guest(name, 'discover', { homes }).unwrapOr(undefined) : undefined
  if (discovered) {
    const apiPort: Peer['apiPort'] = async ({ marker: path = DEFAULT_MARKER }) => {
      const request = { marker: { path, range: ANY_PORT }, processes: [], heal: { failures: 0, intervalMs: 0 } }
      return (await runtime.guest(name, 'supervised', request).unwrapOr(undefined))?.port
    }
    return { agents: withHomeIn(discovered.homes), apiPort, discovered }
  }

  const engine = await runtime.engine().unwrapOr(undefined)
  const read = async (path: string): Promise<Buffer | undefined> =>
    engine && container ? peek(engine, container, path) : undefined
  const found = await Promise.all(homes.map(async (home) => ((await read(home)) ? [home] : [])))
  const apiPort: Peer['apiPort'] = async ({ marker = DEFAULT_MARKER }) => {
    const port = portIn((await read(marker)) ?? Buffer.of()) ?? 0
    return port >= ANY_PORT[0] && port <= ANY_PORT[1] ? port : undefined
  }
  return { agents: withHomeIn(found.flat()), apiPort }
}

/** A small file's content, nothing for any other entry, and undefined where there is none. */
async function peek(engine: ContainerEngine, container: string, path: string): Promise<Buffer | undefined> {
  try {
    for await (const { type, size, body } of readTar(engine.copyOut(container, path), () => undefined)) {
      return type === 'file' && size <= 16 ? await collect(body) : Buffer.of()
    }
  } catch {
    // The engine fails for a path that does not exist.
  }
  return undefined
}
