// The local runtime's own records: a folder for each sandbox, and a file for each credential.
import { randomUUID } from 'node:crypto'
import { chmodSync, lstatSync, readdirSync, renameSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { Type, type Static, type TSchema } from 'typebox'
import { mountsBelow } from '../../../agents/system/mounts.ts'
import type { Policy } from '../../../reconcilers/model/policy.ts'
import type { ProviderState } from '../../../reconcilers/model/provider.ts'
import { readIfPresent, unlessMissing, writeAtomically } from '../../state/disk.ts'
import { decode, encode } from '../../util/format.ts'

const LocalSandbox = Type.Object({
  id: Type.String(),
  agent: Type.String(),
  phase: Type.String(),
  labels: Type.Record(Type.String(), Type.String()),
  policy: Type.Unsafe<Policy>(Type.Object({})),
  attached: Type.Array(Type.String()),
})
const LocalCredential = Type.Object({ id: Type.String(), variable: Type.String(), value: Type.String() })
export type LocalSandbox = Static<typeof LocalSandbox>

/** Methods throw; the runtime turns that into problems. */
export class Folders {
  readonly #sandboxes: string
  readonly #credentials: string

  constructor(stateDir: string) {
    this.#sandboxes = join(stateDir, 'local', 'sandboxes')
    this.#credentials = join(stateDir, 'local', 'credentials')
  }

  /** What the sandbox sees as `/`. */
  root(name: string): string {
    return join(this.#sandboxes, name, 'root')
  }

  names(): string[] {
    return entries(this.#sandboxes)
  }

  find(name: string): LocalSandbox | undefined {
    return read(LocalSandbox, join(this.#sandboxes, name, 'sandbox.json'))
  }

  get(name: string): LocalSandbox {
    const sandbox = this.find(name)
    if (!sandbox) throw new Error(`there is no sandbox ${name}`)
    return sandbox
  }

  save(name: string, sandbox: LocalSandbox): void {
    writeAtomically(join(this.#sandboxes, name, 'sandbox.json'), encode(sandbox))
  }

  update(name: string, change: (sandbox: LocalSandbox) => Partial<LocalSandbox>): void {
    const sandbox = this.get(name)
    this.save(name, { ...sandbox, ...change(sandbox) })
  }

  /** The record goes last, so that an interrupted removal is still listed. */
  remove(name: string): void {
    const [mount] = mountsBelow(this.root(name))
    if (mount)
      throw new Error(`${join(this.root(name), mount)} is a mount, and a delete would empty it; unmount it first`)
    openUp(this.root(name))
    rmSync(this.root(name), { recursive: true, force: true })
    rmSync(join(this.#sandboxes, name), { recursive: true, force: true })
  }

  credentialVersions(): Record<string, ProviderState> {
    return Object.fromEntries(
      entries(this.#credentials).map((provider) => [provider, { version: this.#credential(provider)?.id ?? '' }]),
    )
  }

  /** Providers that we do not hold are OpenShell's, and mean nothing here. */
  variables(providers: string[]): Record<string, string> {
    const held = providers.flatMap((provider) => this.#credential(provider) ?? [])
    return Object.fromEntries(held.map(({ variable, value }) => [variable, value]))
  }

  saveCredential(provider: string, variable: string, value: string): void {
    writeAtomically(join(this.#credentials, provider), encode({ id: randomUUID(), variable, value }))
  }

  #credential(provider: string): Static<typeof LocalCredential> | undefined {
    return read(LocalCredential, join(this.#credentials, provider))
  }

  removeCredential(provider: string): void {
    rmSync(join(this.#credentials, provider), { force: true })
  }
}

const DEEP_BYTES = 400

/**
 * A folder that its owner cannot write, as in Go's module cache, does not give up its files, and neither does one whose
 * path is too long to name. A deep one is therefore moved to the top. Names may be any bytes.
 */
function openUp(root: string, folder = Buffer.from(root)): void {
  if (!lstatSync(folder, { throwIfNoEntry: false })?.isDirectory()) return
  chmodSync(folder, 0o700)
  const near = folder.length > Buffer.byteLength(root) + DEEP_BYTES ? Buffer.from(join(root, randomUUID())) : folder
  if (near !== folder) renameSync(folder, near)
  for (const name of readdirSync(near, 'buffer')) openUp(root, Buffer.concat([near, Buffer.from('/'), name]))
}

const entries = (folder: string): string[] =>
  (unlessMissing(() => readdirSync(folder)) ?? []).filter((name) => !name.startsWith('.'))

function read<T extends TSchema>(schema: T, file: string): Static<T> | undefined {
  const text = readIfPresent(file)
  if (text === undefined) return undefined
  const result = decode(schema, text, file)
  if (result.isErr()) throw new Error(result.error.message)
  return result.value
}
