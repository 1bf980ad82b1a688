import { execFileSync } from 'node:child_process'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { isOnPath } from '../../agents/system/programs.ts'

export const HAS_SOPS = isOnPath('sops') && isOnPath('age-keygen')

/** A new age key, and the real sops to encrypt for it. */
export function ageKey() {
  const run = (program, args, input?) => execFileSync(program, args, { input, encoding: 'utf8', stdio: 'pipe' })
  const generated = run('age-keygen', [])
  const [key, recipient] = [/AGE-SECRET-KEY-\w+/, /age1\w+/].map((shape) => shape.exec(generated)[0])
  return {
    key,
    recipient,
    /** The extension of `name` gives the format. */
    encrypt(name, text, ...flags) {
      const folder = mkdtempSync(join(tmpdir(), 'sk-sops-'))
      try {
        writeFileSync(join(folder, name), text)
        return run('sops', ['--encrypt', '--age', recipient, ...flags, join(folder, name)])
      } finally {
        rmSync(folder, { recursive: true })
      }
    },
  }
}
