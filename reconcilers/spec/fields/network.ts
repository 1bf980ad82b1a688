import { Type } from 'typebox'
import { annotated, closed, text } from '../../../agents/shared/schema-parts.ts'
import { Access } from '../../model/policy.ts'
import { SERVICES } from '../presets/built-in/index.ts'
import { about, either, hostAndPort, optional, word } from './parts.ts'

export const Network = closed({
  presets: optional(
    Type.Array(
      Type.String({ minLength: 1, examples: Object.keys(SERVICES) }),
      about("Sets of rules for common services: a built-in one's name, or the path of a file in NemoClaw's format."),
    ),
  ),
  allow: optional(
    Type.Array(
      either([
        hostAndPort,
        closed({
          host: hostAndPort,
          binaries: optional(Type.Array(word, { minItems: 1 })),
          access: optional(Access),
          allowEncodedSlash: optional(Type.Boolean(about('Admit %2F in paths, as scoped npm packages need.'))),
          allowPlaintextCredentials: optional(
            Type.Boolean(about('Send credentials to this host over http://. A private address needs no opt-in.')),
          ),
          websocket: optional(
            annotated(
              text('^/[^\\s?#]*$', 'a path such as /v1/realtime, or /** for every path'),
              about('Also admit WebSocket connections at this path.'),
            ),
          ),
        }),
      ]),
      about('Hosts that the agent may reach, beside those that other fields imply.'),
    ),
  ),
})
