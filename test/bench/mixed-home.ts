import { randomBytes } from 'node:crypto'
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { MIB } from './measure.ts'

/** Half text, in files of 128 KiB, and half random bytes, in files of 32 MiB. */
export function fillMixed(folder) {
  // The docs repeat, but too far apart for gzip to see it.
  const pages = readdirSync('docs').filter((name) => name.endsWith('.md'))
  const docs = Buffer.concat(pages.map((name) => readFileSync(join('docs', name))))
  const text = Buffer.alloc(docs.length + (128 << 10), docs)
  for (let index = 0; index < MIB * 4; index++) {
    const start = (index * 7919) % docs.length
    mkdirSync(join(folder, `notes/${index >> 6}`), { recursive: true })
    writeFileSync(join(folder, `notes/${index >> 6}/${index}.md`), text.subarray(start, start + (128 << 10)))
  }
  for (let index = 0; index < MIB / 64; index++) writeFileSync(join(folder, `upload-${index}`), randomBytes(32 << 20))
}
