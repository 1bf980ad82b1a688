import type { SecretReference } from '../../reconcilers/spec/fields/secret.ts'

/** A secret is used as it is, since any of these can be meant. */
const DOUBTS: [RegExp, string][] = [
  [/ENC\[AES256_GCM,/, 'is still encrypted by sops'],
  [/^(\s*#.*\n)*\s*(export +|\$env:)?[A-Za-z_]\w* *= *[^=\s]/, 'has the form NAME=value'],
  [/^\s*(".*"|'.*'|\u201c.*\u201d)\s*$/, 'is in quotes'],
  [/^\s|\s$/, 'starts or ends with white space'],
  [/\uFFFD/, 'is not UTF-8'],
]

/** A password manager may print notes below the password. A key in PEM or JSON is meant whole. */
const HAS_NOTES = /^(?!-----|\{).*\n/

/** What suggests that a value holds more than the secret. It never quotes the value. */
export const doubtAbout = (value: string, from?: SecretReference): string | undefined =>
  from && 'fromCommand' in from && HAS_NOTES.test(value)
    ? 'has several lines'
    : DOUBTS.find(([shape]) => shape.test(value))?.[1]
