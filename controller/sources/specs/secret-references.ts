// What can be said of a reference to a secret without reading the secret.
import { TOKEN_SHAPES, URL_PASSWORD } from '../../../reconcilers/spec/check-literals.ts'
import { secretsIn, textsIn } from '../../../reconcilers/spec/references.ts'
import { didYouMean } from '../../../reconcilers/spec/suggest.ts'
import type { Finding } from '../../../reconcilers/spec/valid-spec.ts'
import { entryAt } from '../../secrets/entries.ts'
import { parseSopsFile } from '../../secrets/sops-file.ts'
import { readLines } from '../../secrets/text-file.ts'
import { resolvePath } from '../../util/paths.ts'

/** For the valid spec of a Sandbox or a Host. A file that is not here may be on the host, and passes. */
export function* checkReferences(spec: unknown, folder: string): Generator<Finding> {
  for (const { path, secret } of secretsIn(spec)) {
    if ('fromCommand' in secret) yield* checkCommand([...path, 'fromCommand'], secret.fromCommand)
    else if ('key' in secret && TOKEN_SHAPES.test(secret.key ?? '')) yield literal([...path, 'key'], NAME_THE_ENTRY)
    else if ('fromSops' in secret) yield* checkSops(path, secret, folder)
  }
}

/** The names of a SOPS file's entries are not encrypted. */
function* checkSops(
  path: string[],
  { fromSops, key }: { fromSops: string; key: string },
  folder: string,
): Generator<Finding> {
  const unusable = (field: string, cause: string, next: string): Finding => ({
    path: [...path, field],
    code: 'spec.input',
    message: `cannot use ${fromSops}: ${cause}`,
    next,
  })
  const file = readLines(resolvePath(folder, fromSops)).map(parseSopsFile).unwrapOr(undefined)
  if (file?.isErr()) yield unusable('fromSops', file.error, 'Encrypt it with "sops encrypt -i", or restore it.')
  if (!file?.isOk()) return
  const entry = entryAt(file.value.entries, key)
  if (entry.isOk()) return
  const others = textsIn(file.value.entries)
    .map(([names]) => names.join('.'))
    .filter((name) => name !== key)
  yield unusable('key', entry.error, others.length > 0 ? didYouMean(key, others) : 'Set it with "sops edit".')
}

function* checkCommand(path: string[], command: string[]): Generator<Finding> {
  const at = command.findIndex((argument) => TOKEN_SHAPES.test(argument) || URL_PASSWORD.test(argument))
  if (at >= 0) yield literal([...path, at], KEEP_OUT_OF_ARGUMENTS)
}

const NAME_THE_ENTRY = "Write the name of the file's entry, not its value."
const KEEP_OUT_OF_ARGUMENTS = 'Plans and process lists show a command, so let it read a variable or a file.'

const literal = (path: Finding['path'], next: string): Finding => ({
  path,
  code: 'spec.literal-secret',
  message: `${path.join('.')} holds a literal secret`,
  next: `${next} Replace the secret if it was shared.`,
})
