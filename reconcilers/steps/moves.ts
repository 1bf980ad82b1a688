import { absent, present } from '../model/observation.ts'
import { noGuest, type ObservedState } from '../model/observed.ts'
import { recordAt, viewAt } from '../model/places.ts'
import { describeLocation, type Location, type SandboxRecord } from '../model/record.ts'
import { renamedRecord } from '../model/rename.ts'
import type { KindsOf, Step, StepKind } from '../model/step.ts'
import type { Target } from '../model/desired.ts'
import { same } from '../model/values.ts'
import type { Rules, StepRule } from './rule.ts'

export const moveRules: Rules<KindsOf<'move' | 'rename'>> = {
  // The record changes before the effect, so that the observation after it is of the new place.
  'move.switch': {
    touches: ['sandbox'],
    title: ({ to }) => `move to ${describeLocation(to)}`,
    recordIntent: ({ to }, record) => recordAt(record, to),
    predict: ({ from, to }, view) => {
      const { capabilities, providers, images } = viewAt(view, to)
      const left = { place: from, sandbox: absent, capabilities: view.capabilities, providers: view.providers, images }
      const places = [left, ...(view.places ?? []).filter(({ place }) => !same(place, from))]
      return { capabilities, providers, images, places, root: false }
    },
    needsReplan: (_, view) => view.sandbox.is !== 'absent',
  },
  'move.forget': {
    touches: [],
    impact: () => 'bookkeeping',
    title: ({ from }) => `forget the providers on ${describeLocation(from)}`,
    recordResult: ({ from }, record) => {
      const emptied = { ...recordAt(record, from), credentials: {} }
      return recordAt(emptied, record.place)
    },
  },
  // The effect moves the record, and the plan goes on under the new name.
  'rename.switch': {
    touches: [],
    title: ({ to }) => `rename to ${to}`,
    recordIntent: ({ to }, record) => ({ ...record, nextName: to }),
    predict: (_, { record, forwards }, { desired }) => ({
      ...noGuest,
      record: renamedRecord(record, desired.name),
      sandbox: absent,
      container: absent,
      supervised: undefined,
      forwards: forwards.is === 'present' ? present({ ...forwards.value, ours: [] }) : forwards,
    }),
    needsReplan: () => true,
  },
  'rename.finish': {
    touches: ['snapshots'],
    title: ({ from }) => `move the snapshots of ${from}`,
    recordResult: (_, record) => ({ ...record, lastName: undefined }),
    // A create or a restore starts from a snapshot, which the plan has not seen in its new folder.
    needsReplan: (_, { record }, _target, rest) =>
      rest.some(({ kind }) => kind === 'snapshot.restore' || (kind === 'sandbox.create' && !record.carry)),
  },
  'rename.cancel': {
    touches: [],
    impact: () => 'bookkeeping',
    title: ({ to }) => `clear away the rename to ${to}`,
    recordResult: (_, record) => ({ ...record, nextName: undefined }),
  },
}

type RecordChange<K extends StepKind> = (
  step: Step<K>,
  record: SandboxRecord,
  view: ObservedState,
  target: Target,
) => SandboxRecord

/** The rule for a step on images or providers that runs at `place`, where the sandbox is not. */
export function ruleAt<K extends StepKind>(rule: StepRule<K>, place: Location): StepRule<K> {
  const there =
    (change: RecordChange<K> | undefined): RecordChange<K> =>
    (step, record, view, target) =>
      change ? recordAt(change(step, recordAt(record, place), viewAt(view, place), target), record.place) : record
  return {
    touches: ['phase'],
    title: (step) => `${rule.title(step)} on ${describeLocation(place)}`,
    recordIntent: there(rule.recordIntent?.bind(rule)),
    recordResult: there(rule.recordResult?.bind(rule)),
    predict: (step, view, target) => {
      const before = viewAt(view, place)
      const { providers, images } = { ...before, ...rule.predict?.(step, before, target) }
      return { places: view.places?.map((each) => (same(each.place, place) ? { ...each, providers, images } : each)) }
    },
    done: (step, view, target) => rule.done?.(step, viewAt(view, place), target) ?? true,
  }
}
