import { Type } from 'typebox'
import { closed, text } from '../../../agents/shared/schema-parts.ts'
import { about, optional } from './parts.ts'

export const Mounts = Type.Array(
  closed({
    from: text('^[^\\x00-\\x1f]+$', "a folder's path, such as ~/documents", 'A folder of this host.'),
    // OpenShell hands Docker the text FROM:TO:OPTIONS.
    to: text(
      '^(/(?!\\.\\.?(/|$))[^/:\\x00-\\x1f]+)+(?<! )/?$',
      'an absolute path without ":", "." or "..", such as /sandbox/documents',
      'Where the sandbox sees it.',
    ),
    writable: optional(Type.Boolean(about('true: the agent can change and delete its files.'))),
  }),
  about('Folders of this host, read-only by default. No snapshot holds them.'),
)
