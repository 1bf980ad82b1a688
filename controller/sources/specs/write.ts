import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { API_VERSION, publishedSchema } from '../../../reconcilers/spec/schema.ts'

const SCHEMA_FILE = 'sandkeeper.schema.json'

export const header = (kind: string, name: string): string => `# yaml-language-server: $schema=./${SCHEMA_FILE}
apiVersion: ${API_VERSION}
kind: ${kind}
metadata:
  name: ${/^[a-z]/.test(name) ? name : JSON.stringify(name)}
`

/** Overwrites no spec. The schema that their first lines name goes beside them. */
export function writeSpecs(folder: string, specs: Record<string, string>): void {
  mkdirSync(folder, { recursive: true })
  for (const [file, text] of Object.entries(specs)) writeFileSync(join(folder, file), text, { flag: 'wx' })
  writeFileSync(join(folder, SCHEMA_FILE), `${JSON.stringify(publishedSchema, null, 2)}\n`)
}
