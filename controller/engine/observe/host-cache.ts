import { okAsync, ResultAsync } from 'neverthrow'
import type { Backup } from '../../../reconcilers/model/backup.ts'
import type { ProviderState } from '../../../reconcilers/model/provider.ts'
import { describeLocation, type Location, type Records } from '../../../reconcilers/model/record.ts'
import { unique } from '../../../reconcilers/model/values.ts'
import type { Container } from '../../../reconcilers/model/observed.ts'
import { type AsyncResult, memoize } from '../../util/result.ts'
import type { Repository } from '../../backups/backups.ts'
import type { NemoclawEntry } from '../../host/nemoclaw.ts'
import type { ForwardRow, SandboxSummary } from '../../runtimes/runtime.ts'
import type { Dependencies } from '../dependencies.ts'
import type { Listener } from '../../host/listener.ts'

/** What gateways and engines list, each read once. */
export interface Lists {
  sandboxes(place: Location): AsyncResult<Map<string, SandboxSummary>>
  /** By sandbox id. Empty without an engine. */
  containers(place: Location): AsyncResult<Map<string, Container[]>>
  providers(place: Location): AsyncResult<Record<string, ProviderState>>
  forwardList: (place: Location) => AsyncResult<ForwardRow[]>
}

/** Caches the observations of a whole host or gateway, so that each is made once for all sandboxes. */
export interface HostCache extends Lists {
  records(): AsyncResult<Records>
  /** Includes the tunnels that the registry or the forward lists of these locations name. */
  listeners(locations?: Location[]): AsyncResult<Listener[]>
  nemoclaw(): AsyncResult<NemoclawEntry[]>
  /** Undefined where there is no repository. Fails after `timeoutMs`. */
  backups(repository: Repository, timeoutMs?: number): AsyncResult<Backup[] | undefined>
}

/** With `only`, lists may leave out the other sandboxes. */
export function createLists(deps: Dependencies, only?: string): Lists {
  return {
    sandboxes: memoize((place: Location) => {
      const runtime = deps.runtime(place)
      return runtime
        .capabilities()
        .andThen(() => runtime.list(only))
        .map((all) => new Map(all.map((sandbox) => [sandbox.name, sandbox])))
    }, describeLocation),
    containers: memoize(
      (place: Location) =>
        deps
          .runtime(place)
          .engine()
          .andThen((engine) => engine?.containers() ?? okAsync([]))
          .map(bySandbox),
      describeLocation,
    ),
    providers: memoize((place: Location) => deps.runtime(place).providers(), describeLocation),
    // OpenShell keeps one list for all gateways.
    forwardList: memoize((place: Location) => deps.runtime(place).forwardList(), listOf),
  }
}

export function createHostCache(deps: Dependencies, only?: string, lists = createLists(deps, only)): HostCache {
  const from: HostCache = {
    ...lists,
    records: memoize(() => deps.store.registry.read()),
    listeners: memoize(
      (locations: Location[] = []) =>
        ResultAsync.combine([from.records(), ResultAsync.combine(locations.map(from.forwardList))]).andThen(
          ([records, lists]) => {
            const recorded = [...records.values()].flatMap(({ tunnels = {} }) => Object.values(tunnels))
            return deps.host.listeners([...recorded, ...lists.flat()].map(({ pid }) => pid))
          },
        ),
      (locations = []) => unique(locations.map(listOf)).join(),
    ),
    nemoclaw: memoize(() => deps.host.nemoclaw()),
    backups: memoize(
      (repository: Repository, timeoutMs?: number) =>
        deps.backups.list({ ...repository, signal: timeoutMs ? AbortSignal.timeout(timeoutMs) : undefined }),
      ({ location }, timeoutMs) => `${timeoutMs} ${location}`,
    ),
  }
  return from
}

const listOf = ({ runtime, workspace }: Location): string => `${runtime} ${workspace}`

function bySandbox(containers: Container[]): Map<string, Container[]> {
  const groups = new Map<string, Container[]>()
  for (const each of containers) groups.set(each.sandboxId, [...(groups.get(each.sandboxId) ?? []), each])
  return groups
}
