// What `doctor` knows of the built-in agents.
import { hermesDiagnostics } from './hermes/diagnostics.ts'
import type { Diagnostics } from '../shared/diagnostics.ts'

export const diagnostics: ReadonlyMap<string, Diagnostics> = new Map([['hermes', hermesDiagnostics]])
