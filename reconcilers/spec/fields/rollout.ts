import { Type } from 'typebox'
import { annotated, closed, duration, mapOf } from '../../../agents/shared/schema-parts.ts'
import { about, labelName, optional } from './parts.ts'

export const Rollout = closed(
  {
    first: optional(mapOf(labelName, Type.String(), about('The labels of the sandboxes that go first.'))),
    batch: optional(Type.Integer({ minimum: 1, ...about('How many sandboxes change at a time. Left out, 1.') })),
    soak: optional(annotated(duration, about('How long a stage must work before the next one starts.'))),
  },
  about('The order of every change that interrupts agents. The first failure halts the rest.'),
)
