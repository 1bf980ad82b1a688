import { Type } from 'typebox'
import { err, ok } from 'neverthrow'
import type { Credential } from '../../../reconcilers/model/desired.ts'
import type { Problem } from '../../../reconcilers/model/problem.ts'
import { nothing, type AsyncResult } from '../../util/result.ts'
import type { Runtime } from '../runtime.ts'
import { withScratchFile } from '../../util/scratch.ts'
import type { Cli } from './cli.ts'
import type { Gateway } from './gateway.ts'
import { longList } from './long-list.ts'
import { readAttachments } from './parse.ts'
import { profileOf } from './profile.ts'

type Providers = Pick<
  Runtime,
  | 'credentialDelayMs'
  | 'providers'
  | 'putCredential'
  | 'describeCredential'
  | 'removeCredential'
  | 'attached'
  | 'attach'
  | 'detach'
>

const Listed = Type.Object({
  name: Type.String(),
  id: Type.String(),
  resource_version: Type.Optional(Type.Number()),
  type: Type.Optional(Type.String()),
  credential_keys: Type.Optional(Type.Array(Type.String())),
})
const Exported = Type.Object({
  resource_version: Type.Number(),
  credentials: Type.Array(Type.Object({ stable_placeholder: Type.Optional(Type.Boolean()) })),
})

/** OpenShell itself waits 30 s. */
const ATTACH_MS = 60_000

const tolerate = (code: string) => (why: Problem) => (why.code === code ? ok(undefined) : err(why))

/** Each credential is one provider, with a profile of the same name that binds it to its hosts. */
export function providers(cli: Cli, gateway: () => AsyncResult<Gateway>): Providers {
  const sendProfile = (
    credential: Credential,
    args: string[],
    stable: boolean,
    more: object = {},
  ): AsyncResult<unknown> =>
    gateway().andThen(({ dialect }) => {
      const { placesCredentials, stablePlaceholders } = dialect.traits
      const profile = { ...profileOf(credential, placesCredentials, stable && stablePlaceholders), ...more }
      return withScratchFile('profile.json', JSON.stringify(profile), (file) =>
        cli.call(['provider', 'profile', ...args, '-f', file]),
      )
    })
  const importProfile = (credential: Credential): AsyncResult<unknown> =>
    sendProfile(credential, ['import'], true).orElse(tolerate('openshell.exists'))
  const stored = longList(() => cli.all('providers', Listed, ['provider', 'list']))

  return {
    // The supervisor in a sandbox asks the gateway every 10 s.
    credentialDelayMs: 12_000,
    providers: () =>
      stored
        .read()
        .map((all) =>
          Object.fromEntries(
            all.map(({ name, id, resource_version = 0, type, credential_keys }) => [
              name,
              { version: `${id} ${resource_version}`, type, variables: credential_keys },
            ]),
          ),
        ),

    putCredential: (credential, value) => {
      const { provider, variable } = credential
      // The CLI reads the value from its environment, so that it is in no argument list.
      const send = (...args: string[]): AsyncResult<unknown> =>
        cli.call(['provider', ...args, '--credential', variable], { env: { [variable]: value } })
      return importProfile(credential)
        .andThen(() => send('create', '--name', provider, '--type', provider))
        .orElse((why) => (why.code === 'openshell.exists' ? send('update', provider) : err(why)))
        .mapErr((why) => ({ ...why, message: why.message.replaceAll(value, '[secret]') }))
        .map(nothing)
    },
    describeCredential: (credential, stable) =>
      cli
        .json('provider profile', Exported, ['provider', 'profile', 'export', credential.provider])
        .andThen(({ resource_version, credentials }) => {
          // A change of `stable_placeholder` revokes the placeholders in use, so it is kept unless asked for.
          const isStable = stable ?? credentials.some((each) => each.stable_placeholder)
          return sendProfile(credential, ['update', credential.provider], isStable, { resource_version })
        })
        .map(nothing),
    removeCredential: (provider) =>
      cli
        .call(['provider', 'delete', provider])
        .orElse(tolerate('openshell.not-found'))
        .andThen(() => cli.call(['provider', 'profile', 'delete', provider]))
        .orElse(tolerate('openshell.not-found'))
        .map(nothing),

    attached: (name) => cli.call(['sandbox', 'provider', 'list', name]).andThen(readAttachments),
    attach: (name, provider) =>
      cli.host
        .dialect()
        .andThen(({ attach }) =>
          cli.call(['sandbox', 'provider', 'attach', name, provider, ...attach], { timeoutMs: ATTACH_MS }),
        )
        // It is attached all the same, and the next step waits for its placeholder.
        .orElse((why) => (/readiness wait did not complete/.test(why.message) ? ok(undefined) : err(why)))
        .map(nothing),
    detach: (name, provider) => cli.call(['sandbox', 'provider', 'detach', name, provider]).map(nothing),
  }
}
