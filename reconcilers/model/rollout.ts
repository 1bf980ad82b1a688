// A staged rollout, as the Host asks for it and as the state folder keeps it.
import { type Static, Type } from 'typebox'
import { oneOf } from '../../agents/shared/schema-parts.ts'

const { Optional: optional } = Type

export interface RolloutSettings {
  /** The labels of the sandboxes that go first. */
  first?: Record<string, string>
  batch: number
  soakMs: number
}

const Stage = Type.Object({
  first: Type.Boolean(),
  /** Each may change to this revision, and to no other. */
  sandboxes: Type.Array(
    Type.Object({
      name: Type.String(),
      revision: Type.String(),
      state: oneOf('changing', 'soaking', 'done', 'failed'),
    }),
  ),
  /** Each sandbox's count of automatic restarts when the soak first began. */
  restarts: optional(Type.Record(Type.String(), Type.Integer())),
  /** Since when all of its sandboxes have been Ready on their revisions. */
  readySince: optional(Type.Number()),
  passed: optional(Type.Boolean()),
})

export const Rollout = Type.Object({
  /** The source of the specs whose Host asked for it. */
  source: Type.String(),
  commit: optional(Type.String()),
  started: Type.Number(),
  state: oneOf('progressing', 'soaking', 'halted', 'complete'),
  /** The stages that have begun. All but the last have passed their soak. */
  stages: Type.Array(Stage),
  /** The stages to come. */
  waiting: Type.Array(Type.Object({ first: Type.Boolean(), sandboxes: Type.Array(Type.String()) })),
  soakEnds: optional(Type.Number()),
  halt: optional(Type.Object({ sandbox: Type.String(), message: Type.String() })),
})

export type Stage = Static<typeof Stage>
export type Rollout = Static<typeof Rollout>

/** The names in each stage, of those that have begun and then of those to come. */
export const namesByStage = ({ stages, waiting }: Rollout): string[][] => [
  ...stages.map(({ sandboxes }) => sandboxes.map(({ name }) => name)),
  ...waiting.map(({ sandboxes }) => sandboxes),
]
