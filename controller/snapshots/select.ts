// Filters and scrubs the files that go into a snapshot.
import { posix } from 'node:path'
import { collect, type Entries, type Entry, MAX_BYTES } from '../../agents/archive/entry.ts'
import { isWithin } from '../../agents/archive/names.ts'
import { inScope } from '../../agents/archive/parts.ts'
import type { Desired } from '../../reconcilers/model/desired.ts'
import type { Findings } from './findings.ts'
import { credentialFiles, leakyFiles, setAside, settingsFiles } from './scopes.ts'
import { harvest, scrub, secretKeysOf } from '../secrets/scrub.ts'

/** A file that must be scrubbed is read whole. */
const MAX_SCRUBBED_BYTES = 16 << 20

/** Such files wait until all credential files have been seen, as far as this much memory goes. */
const MAX_WAITING_BYTES = 64 << 20

/** Leaves room for the manifest. */
const MAX_SAVED_BYTES = MAX_BYTES - 2 ** 30

/** Yields the entries to save, without credential files and with secrets scrubbed. It reports both to `findings`. */
export async function* selectState(entries: Entries, desired: Desired, secrets: string[], findings: Findings): Entries {
  const isCredential = inScope(credentialFiles(desired))
  const isSetAside = inScope(setAside(desired))
  const isSettings = inScope(settingsFiles(desired))
  const isLeaky = inScope(leakyFiles(desired))
  const listedKeys = secretKeysOf(desired.manifest)
  // Files are read as Latin-1, which changes no byte of them, so a known value must be in that form too.
  const known = new Set(secrets.map((secret) => Buffer.from(secret).toString('latin1')))
  const read = async (body: Entry['body']): Promise<string> => (await collect(body)).toString('latin1')

  const scrubbed = async (entry: Entry): Promise<Entry> => {
    const text = await read(entry.body)
    const clean = scrub(text, known, isSettings(entry.path) ? listedKeys : [])
    if (clean !== text) findings.scrubbed(entry.path)
    return { ...entry, size: clean.length, body: [Buffer.from(clean, 'latin1')] }
  }

  const waiting: Entry[] = []
  const bytes = { waiting: 0, saved: 0 }
  for await (const entry of entries) {
    const { path, type, size, body } = entry
    if (isSetAside(path)) {
      findings.leftOut(topmost(isSetAside, path), 'set aside by a restore')
    } else if (isCredential(path)) {
      if (type !== 'file') continue
      findings.leftOut(topmost(isCredential, path), 'credentials')
      // Beside the home a name such as auth.json may be anything, and its words are not to be taken for secrets.
      if (size <= MAX_SCRUBBED_BYTES && (isWithin(desired.manifest.home, path) || byItsName(isSettings, path)))
        for (const value of harvest(await read(body))) known.add(value)
    } else if (bytes.saved + size > MAX_SAVED_BYTES) {
      findings.leftOut(path, 'too large for a snapshot')
    } else if (type !== 'file' || !(byItsName(isSettings, path) || byItsName(isLeaky, path))) {
      bytes.saved += size
      yield entry
    } else if (size > MAX_SCRUBBED_BYTES) findings.leftOut(path, 'too large to scrub')
    else if ((bytes.waiting += size) > MAX_WAITING_BYTES) yield await scrubbed(entry)
    else waiting.push({ ...entry, body: [await collect(body)] })
  }
  for (const entry of waiting) yield await scrubbed(entry)
}

type Test = (path: string) => boolean

const topmost = (matches: Test, path: string): string =>
  matches(posix.dirname(path)) ? topmost(matches, posix.dirname(path)) : path

/** A pattern also matches all below a folder of its name, such as a virtual environment that is called .env. */
const byItsName = (matches: Test, path: string): boolean => matches(path) && !matches(posix.dirname(path))
