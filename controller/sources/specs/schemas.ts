import { Policy } from '../../../reconcilers/model/policy.ts'
import { Documents } from '../../../reconcilers/spec/schema.ts'

export const SCHEMAS = { ...Documents, Policy }

export type SchemaName = keyof typeof SCHEMAS
