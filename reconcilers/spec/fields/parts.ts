// What the schemas of several fields share.
import { Type } from 'typebox'
import { text } from '../../../agents/shared/schema-parts.ts'

export const { Optional: optional, Union: either } = Type
export const about = (description: string): { description: string } => ({ description })
export const word = Type.String({ minLength: 1 })
export const identifier = text('^[A-Za-z0-9][A-Za-z0-9._-]*$', 'a name of letters, digits, ".", "_" and "-"')
export const url = text('^https?://[^\\s]+$', 'a URL that starts with http:// or https://')
export const hostAndPort = text('^[A-Za-z0-9*_.-]+(:[0-9]{1,5})?$', 'a host and port such as api.example.com:443')
export const labelName = text('^[A-Za-z0-9][A-Za-z0-9._/-]*$', 'a label name')
