// Many sandboxes can have one file, and its content is held in memory once.
import type { DesiredFile } from '../../reconcilers/model/desired.ts'

const held = new Map<string, WeakRef<DesiredFile>>()
const released = new FinalizationRegistry((key: string) => held.get(key)?.deref() ?? held.delete(key))

/** An equal file that is in memory already, or else this one. */
export function shareFile(file: DesiredFile): DesiredFile {
  const key = `${file.sha256} ${file.executable}`
  const known = held.get(key)?.deref()
  if (known?.base64 === file.base64) return known
  held.set(key, new WeakRef(file))
  released.register(file, key)
  return file
}
