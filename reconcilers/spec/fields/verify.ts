import { Type } from 'typebox'
import { annotated, closed, duration } from '../../../agents/shared/schema-parts.ts'
import { about, optional } from './parts.ts'

export const Verify = closed(
  {
    chat: optional(Type.Boolean(about('true: the agent must answer one message.'))),
    checks: optional(Type.Array(Type.String(), about('The names of checks that must pass.'))),
    timeout: optional(annotated(duration, about('How long the answer to that message may take. The default is 5m.'))),
  },
  about('What must hold after a change. A change that fails it is rolled back.'),
)
