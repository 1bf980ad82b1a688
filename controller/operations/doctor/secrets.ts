import { referenceOf } from '../../../reconcilers/spec/fields/secret.ts'
import { secretsIn } from '../../../reconcilers/spec/references.ts'
import { isPlain, type SecretReader } from '../../secrets/reader.ts'
import type { Specs } from '../../sources/specs/load.ts'
import { type Diagnosis, faulty, fine } from './diagnosis.ts'

/** Tries each secret that comes from sops, from a command or from an entry of a file. It shows no value. */
export async function checkSecrets({ sandboxes, host }: Specs, reader: SecretReader): Promise<Diagnosis[]> {
  const uses = [{ spec: host, folder: '/' }, ...sandboxes]
    .flatMap(({ spec, folder }) => secretsIn(spec).map(({ secret }) => ({ secret, folder })))
    .filter(({ secret }) => !isPlain(secret))
  if (uses.length === 0) return []
  const results = await Promise.all(uses.map(async ({ secret, folder }) => reader.read(secret, folder)))
  const problems = results.flatMap((each) => (each.isErr() ? each.error : []))
  const noSops = problems.find(({ code }) => code === 'program.missing')
  const others = new Map(problems.filter(({ code }) => code !== noSops?.code).map((why) => [why.message, why]))
  const count = new Set(uses.map(({ secret }) => referenceOf(secret))).size
  return [
    ...(noSops
      ? [faulty('sops', { ...noSops, severity: 'error', message: 'is not on PATH, and fromSops needs it' })]
      : []),
    ...[...others.values()].map((why) => faulty('secrets', why)),
    ...(problems.length === 0 ? [fine('secrets', `${count} from sops, commands or entries of files can be read`)] : []),
  ]
}
