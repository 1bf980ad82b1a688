// OpenShell and its engine as a model, with the habits that matter: Error lasts, and credentials arrive late.
import { listBoundProviders } from '../../reconcilers/compare/bindings.ts'
import { guestOperations, newInside, Refused } from './guest.ts'

const CREDENTIAL_DELAY_MS = 10_000
const SLOW_MS = 8000

/**
 * All places share the model's lists and its engine. Away from gateway `lab`, a sandbox has a `place` such as
 * `@other/default`, and so does the key of each provider of ours. `model.places` may hold, by that text, the `traits` of
 * another line or the code of a `failure`.
 */
export function modelRuntime(model, calls, { gateway = 'lab', workspace = 'default' } = {}) {
  const { sandboxes, providers, tunnels, rows, images } = model
  const here = gateway === 'lab' && workspace === 'default' ? '' : `@${gateway}/${workspace}`
  const isHere = ({ place = '' }) => place === here
  const keyOf = (provider) => (provider.startsWith('sk-') ? provider + here : provider)
  const nameOf = (key) => key.replace(/@.*/, '')
  const traits = () => model.places?.[here]?.traits ?? model.traits
  const reaching = (work) => (slow) => {
    if (model.places?.[here]?.failure) throw new Refused(model.places[here].failure)
    return work(slow)
  }
  const read = (name, work, about = '') => calls.read(name, reaching(work), about + here)
  const effect = (name, work) => calls.effect(name, reaching(work))
  const find = (name, ...phases) => {
    const sandbox = sandboxes.get(name)
    if (!sandbox || sandbox.orphaned || !isHere(sandbox)) throw new Refused('openshell.not-found')
    if (phases.length > 0 && !phases.includes(sandbox.phase)) throw new Refused('openshell.failed')
    return sandbox
  }
  const change = (name, ...phases) => {
    const sandbox = find(name, ...phases)
    model.witness.changed(sandbox)
    return sandbox
  }
  /** An adopted sandbox is stopped only for a take-over, and started only to undo one. */
  const changePhase = (name, ...phases) => {
    const sandbox = find(name, ...phases)
    model.witness.changed(sandbox, { outside: model.registry()[name]?.adopted?.stopped })
    return sandbox
  }
  /** A slow call leaves the sandbox in a phase on the way, and the gateway finishes by itself. */
  const transit = (slow, sandbox, phase, finish) => {
    if (!slow) return void finish()
    sandbox.phase = phase
    model.later(SLOW_MS, () => sandbox.phase === phase && finish())
  }
  const delayed = (sandbox) =>
    (sandbox.lag = { providers: model.visibleProviders(sandbox), until: model.now + CREDENTIAL_DELAY_MS })
  const profileOf = ({ endpoints, placement }, stable) => ({
    stable,
    endpoints,
    placement: traits().placesCredentials && placement,
  })
  /** OpenShell 0.1 joins the profiles of attached providers to the policy, and refuses where they disagree. */
  const join = (policy, attached) => {
    if (listBoundProviders(policy).some((provider) => !attached.includes(provider)))
      throw new Refused('openshell.rejected')
    if (!traits().placesCredentials) return
    const rules = Object.values(policy.network_policies ?? {}).flatMap(({ endpoints }) => endpoints)
    const all = [...rules, ...attached.flatMap((name) => providers.get(name).profile?.endpoints ?? [])]
    const terms = (it) => `${it.request_body_credential_rewrite} ${it.allow_encoded_slash}`
    if (all.some((a) => all.some((b) => a.host === b.host && terms(a) !== terms(b))))
      throw new Refused('openshell.rejected')
  }
  const reads = ['inspect', 'supervised', 'credentials', 'file.read', 'root.check', 'await', 'checks', 'chat']
  const guest = (name, operation, request, root) => {
    const [call, reach] = reads.includes(operation) ? [read, find] : [effect, change]
    return call(operation, () => {
      const sandbox = reach(name(), 'Ready')
      model.check(!sandbox.foreign || operation === 'supervised', `the foreign sandbox ${sandbox.name} was entered`)
      return guestOperations(model, sandbox, root)[operation](request) ?? {}
    })
  }

  const inContainer = (container) => {
    const sandbox = [...sandboxes.values()].find(({ id }) => `c-${id}` === container)
    if (!sandbox) throw new Refused('engine.down')
    return sandbox
  }
  const orphan = (container) => {
    const sandbox = inContainer(container)
    model.check(sandbox.orphaned, `the container of ${sandbox.name} was touched behind its gateway's back`)
    model.witness.changed(sandbox)
    return sandbox
  }

  const engine = {
    containers: () =>
      read('containers', () =>
        [...sandboxes.values()].flatMap(({ id, container }) =>
          container ? { id: `c-${id}`, sandboxId: id, state: container } : [],
        ),
      ),
    imageId: (tag) => read('imageId', () => (images.has(tag) ? `id-${tag}` : undefined)),
    hasCommand: (tag) => model.always(!model.imagesWithoutCommand?.includes(tag)),
    build: ({ tag }) => effect('build', () => void images.add(tag)),
    push: (tag, repository) =>
      effect('push', () => {
        if (!images.has(tag)) throw new Refused('engine.down')
        images.add(`${repository}@id-${tag}`)
        return `${repository}@id-${tag}`
      }),
    pull: () =>
      effect('pull', () => {
        throw new Refused('image.missing')
      }),
    createdAt: (container) => read('containerAge', () => inContainer(container).created ?? 0),
    stop: (container) => effect('stopContainer', () => model.shutDown(orphan(container), 'Error')),
    remove: (container) =>
      effect('removeContainer', () => {
        model.witness.deleted(orphan(container))
        sandboxes.delete(orphan(container).name)
      }),
    signals: (container) =>
      read('signals', () => [...sandboxes.values()].find(({ id }) => `c-${id}` === container)?.signals ?? []),
    asRoot: (container, operation, request) =>
      guest(() => [...sandboxes.values()].find(({ id }) => `c-${id}` === container)?.name, operation, request, true),
  }

  const policyStatus = (name) =>
    read(
      'policy',
      () => {
        if (model.globalPolicy) throw new Refused('policy.global')
        return { policy: find(name).policy, loadError: model.getPolicyLoadError?.(find(name).policy) }
      },
      name,
    )

  return {
    credentialDelayMs: CREDENTIAL_DELAY_MS + 2000,
    capabilities: () => model.always({ isolates: true, engine: model.hasEngine, root: model.hasEngine, ...traits() }),
    engine: () => model.always(model.hasEngine ? engine : undefined),
    builder: () => model.always(engine),
    list: () =>
      read('list', () =>
        (model.unlisted ? [] : [...sandboxes.values()].filter((each) => !each.orphaned && isHere(each))).map(
          ({ name, id, phase, labels, cause, reason, operationId, provisioningDeadline, parentId }) => ({
            ...{ name, id, phase, labels, cause },
            ...{ reason, operationId, provisioningDeadline, parentId },
          }),
        ),
      ),
    createdAt: () => read('gatewayAge', () => model.gatewayCreated),
    checkCreate: ({ policy, providers: named }) =>
      read('checkCreate', () => {
        if (model.createRefusal) throw new Refused(model.createRefusal)
        join(policy, named.map(keyOf))
      }),
    checkPolicy: () => model.always(undefined),
    create: ({ name, image, labels, policy, resources, driverConfig, providers: named }) =>
      effect('create', (slow) => {
        const attached = named.map(keyOf)
        model.witness.changed({ name })
        model.check(!sandboxes.has(name) || isHere(sandboxes.get(name)), `${name} was created in a second place`)
        if (sandboxes.has(name)) throw new Refused('openshell.exists')
        if (attached.some((provider) => !providers.has(provider))) throw new Refused('openshell.not-found')
        join(policy, attached)
        const sandbox = {
          name,
          id: `id-${model.nextId()}`,
          labels,
          image,
          policy,
          resources,
          driverConfig,
          created: model.now,
          place: here,
        }
        sandboxes.set(name, Object.assign(sandbox, { attached: [...attached], inside: newInside(), phase: 'Error' }))
        // Without an engine the gateway has nothing that was built here. A pushed image is there under its reference.
        if (!images.has(image) || (!model.hasEngine && image.startsWith('sandkeeper/')))
          throw new Refused('openshell.failed')
        transit(slow, sandbox, 'Provisioning', () => Object.assign(sandbox, { phase: 'Ready', container: 'running' }))
      }),
    start: (name) =>
      effect('start', (slow) => {
        if (find(name).startRefusal) throw new Refused(find(name).startRefusal)
        const sandbox = changePhase(name, 'Ready', 'Stopped', 'Starting')
        if (sandbox.beyondRecovery) {
          model.shutDown(sandbox, 'Error')
          throw new Refused('openshell.failed')
        }
        transit(slow, sandbox, 'Starting', () =>
          Object.assign(sandbox, { phase: 'Ready', container: 'running', lag: undefined }),
        )
      }),
    stop: (name) =>
      effect('stop', (slow) => {
        const sandbox = changePhase(
          name,
          'Ready',
          'Stopped',
          'Starting',
          'Stopping',
          traits().recoversFromError && 'Error',
        )
        transit(slow, sandbox, 'Stopping', () => model.shutDown(sandbox, 'Stopped'))
      }),
    delete: (name) =>
      effect('delete', (slow) => {
        const sandbox = change(name)
        if (sandbox.deleteRefusal) throw new Refused(sandbox.deleteRefusal)
        model.witness.deleted(sandbox)
        if (slow === 'half') {
          model.shutDown(
            Object.assign(sandbox, { maimed: sandbox.hasData }),
            sandbox.phase === 'Error' ? 'Error' : 'Stopped',
          )
          if (sandbox.hasData) sandbox.inside.files = new Map([['half', '']])
          return
        }
        model.shutDown(sandbox, 'Deleting')
        transit(slow, sandbox, 'Deleting', () => sandboxes.get(name) === sandbox && sandboxes.delete(name))
      }),
    guest: (name, operation, request) => guest(() => name, operation, request, false),

    exposedCredentials: () => model.always([]),
    forwardList: () =>
      read('forwardList', () =>
        [...rows].map(([port, sandbox]) => ({
          sandbox,
          port,
          bind: '',
          pid: tunnels.get(port)?.pid,
          alive: tunnels.has(port),
        })),
      ),
    startForward: ({ name }, { port, bind }) =>
      effect('startForward', () => {
        const { id } = find(name, 'Ready')
        model.witness.changed(find(name), { outside: true })
        model.witness.used(name, port)
        if (tunnels.has(port) || model.foreignPorts.has(port)) throw new Refused('openshell.failed')
        tunnels.set(port, { sandboxId: id, name, bind, pid: model.nextId(), startTime: '1' })
        rows.set(port, name)
      }),
    stopForward: (name, port) =>
      effect('stopForward', () => {
        if (rows.get(port) === name) [rows, tunnels].forEach((map) => map.delete(port))
      }),

    policyStatus,
    policy: (name) => policyStatus(name).map(({ policy }) => policy),
    setPolicy: (name, policy) =>
      effect('setPolicy', () => {
        join(policy, find(name).attached)
        change(name, 'Ready').policy = policy
        // `policy set --wait` reports a failed load, and the gateway keeps the revision.
        if (model.getPolicyLoadError?.(policy)) throw new Refused('openshell.rejected')
      }),

    providers: () =>
      read('providers', () =>
        Object.fromEntries(
          [...providers].flatMap(([key, { version, type, variable }]) =>
            keyOf(nameOf(key)) === key
              ? [[nameOf(key), { version: `v${version}`, type, variables: variable ? [variable] : [] }]]
              : [],
          ),
        ),
      ),
    putCredential: ({ provider: name, variable, ...credential }, value) =>
      effect('putCredential', () => {
        const provider = keyOf(name)
        model.check(!model.revoked.has(value), `the old secret ${value} came back`)
        for (const sandbox of sandboxes.values()) if (sandbox.attached.includes(provider)) delayed(sandbox)
        const version = model.nextId()
        const { id = version, profile = profileOf(credential, traits().stablePlaceholders) } =
          providers.get(provider) ?? {}
        providers.set(provider, { id, type: name, variable, value, version, profile })
      }),
    describeCredential: (credential, stable) =>
      effect('describeCredential', () => {
        if (!providers.has(keyOf(credential.provider))) throw new Refused('openshell.not-found')
        const stored = providers.get(keyOf(credential.provider))
        stored.profile = profileOf(credential, stable ?? stored.profile?.stable)
      }),
    removeCredential: (name) =>
      effect('removeCredential', () => {
        const provider = keyOf(name)
        model.check(provider.startsWith('sk-'), `the foreign provider ${provider} was removed`)
        if ([...sandboxes.values()].some(({ attached }) => attached.includes(provider)))
          throw new Refused('openshell.failed')
        providers.delete(provider)
      }),
    attached: (name) => read('attached', () => find(model.unlisted ? undefined : name).attached.map(nameOf), name),
    attach: (name, named) =>
      effect('attach', () => {
        const provider = keyOf(named)
        if (!providers.has(provider)) throw new Refused('openshell.not-found')
        join(find(name).policy, [...find(name).attached, provider])
        delayed(change(name))
        find(name).attached = [...new Set([...find(name).attached, provider])]
      }),
    detach: (name, provider) =>
      effect('detach', () => {
        if (listBoundProviders(find(name).policy).includes(provider)) throw new Refused('openshell.rejected')
        delayed(change(name))
        find(name).attached = find(name).attached.filter((each) => each !== keyOf(provider))
      }),
  }
}
