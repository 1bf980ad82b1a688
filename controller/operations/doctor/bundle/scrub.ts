// Keeps secrets out of sandkeeper's own messages, which can quote a gateway, an engine or a spec.
import { homedir } from 'node:os'
import { allSecrets } from '../../../../reconcilers/model/desired.ts'
import type { Records } from '../../../../reconcilers/model/record.ts'
import { URL_PASSWORD } from '../../../../reconcilers/spec/check-literals.ts'
import { knownSecrets } from '../../../engine/known-secrets.ts'
import { HIDDEN, redaction } from '../../../secrets/redact.ts'
import { LABELLED } from '../../../engine/log-quote.ts'
import type { Dependencies } from '../../../engine/dependencies.ts'

const SECRET_VARIABLE = /token|secret|passw|key|credential|webhook/i
const URL_QUERY = /(?<=:\/\/[^\s?"']{1,2048}\?)[^\s"']+/g

/** All that we hold, and this shell's variables that a stored spec names or that sound like a secret. It needs no valid spec. */
export async function secretsWithinReach(deps: Dependencies, env: NodeJS.ProcessEnv): Promise<string[]> {
  const values: string[] = []
  const references = new Set<string>()
  for (const [name, record] of await deps.store.registry.read().unwrapOr<Records>(new Map())) {
    values.push(...(await knownSecrets(deps, deps.runtime(record.place), name).unwrapOr([])))
    const { target, applied } = (await deps.store.of(name).revisions(record).unwrapOr(undefined)) ?? {}
    for (const { reference } of [target, applied].flatMap((each) => (each ? allSecrets(each) : [])))
      references.add(reference)
  }
  const variables = Object.entries(env).filter(
    ([name]) => SECRET_VARIABLE.test(name) || references.has(`fromEnv: ${name}`),
  )
  return [...values, ...variables.map(([, value = '']) => value)]
}

/** Every string of the data, with secrets hidden and the user's home folder as ~. */
export function scrubbed(data: unknown, secrets: string[]): unknown {
  const pieces = secrets.flatMap((secret) => [secret, ...secret.split('\n').map((line) => line.trim())])
  const hide = redaction(
    pieces.flatMap((piece) => [
      piece,
      new URLSearchParams({ '': piece }).toString().slice(1),
      Buffer.from(piece).toString('base64'),
    ]),
  )
  const home = homedir().length > 1 ? `${homedir()}/` : '~/'
  const clean = (text: string): string =>
    hide(text)
      .replace(new RegExp(URL_PASSWORD, 'g'), HIDDEN)
      .replace(URL_QUERY, HIDDEN)
      .replace(LABELLED, HIDDEN)
      .replaceAll(home, '~/')
  return JSON.parse(JSON.stringify(data), (_, value: unknown) => (typeof value === 'string' ? clean(value) : value))
}
