import { err, ok, Result } from 'neverthrow'
import { problem, type Problem } from '../../reconcilers/model/problem.ts'
import type { Records } from '../../reconcilers/model/record.ts'
import { didYouMean } from '../../reconcilers/spec/suggest.ts'
import { getOwn } from '../../reconcilers/model/values.ts'

export interface Selection {
  name?: string[]
  selector?: string[]
}

type Labels = Record<string, string>

export const isSelective = ({ name, selector }: Selection): boolean => Boolean(name?.length || selector?.length)

/** Pruning with a selection is refused, since it would have to judge specs that were not selected. */
export const checkPrune = (options: Selection & { prune?: boolean }): Result<void, Problem> =>
  options.prune && isSelective(options)
    ? err(problem('usage', '--prune needs all the specs, so it takes no selection'))
    : ok()

/** Passing over a backup is a choice for one sandbox, not for whichever happen to be missing. */
export function checkStartFresh(
  options: Selection & { recover?: boolean; startFresh?: boolean },
): Result<void, Problem> {
  if (!options.startFresh) return ok()
  if (options.recover) return err(problem('usage', 'give either --recover or --start-fresh'))
  return isSelective(options) ? ok() : err(problem('usage', '--start-fresh needs --name or --selector'))
}

/** The names that are asked for and have all the labels. A selection that matches nothing is a mistake. */
export function select(all: { name: string; labels: Labels }[], selection: Selection): Result<Set<string>, Problem> {
  const { name: names = [] } = selection
  const known = all.map(({ name }) => name)
  const stranger = names.find((name) => !known.includes(name))
  if (stranger !== undefined) return err(unknownSandbox(stranger, known))

  return selector(selection).andThen((isSelected) => {
    const chosen = all.filter(({ name, labels }) => isSelected(name, labels))
    if (chosen.length > 0 || !isSelective(selection)) return ok(new Set(chosen.map(({ name }) => name)))
    return err(
      problem('selection.empty', `no sandbox matches ${selection.selector?.join(',')}`, 'Check metadata.labels.'),
    )
  })
}

export const selectRegistered = (records: Records, selection: Selection): Result<string[], Problem> =>
  select(
    [...records].map(([name, { labels }]) => ({ name, labels })),
    selection,
  ).map((chosen) => [...chosen])

export function selector({
  name: names = [],
  selector: terms = [],
}: Selection): Result<(name: string, labels: Labels) => boolean, Problem> {
  return Result.combine(terms.map(parseTerm)).map(
    (tests) => (name, labels) => (names.length === 0 || names.includes(name)) && tests.every((test) => test(labels)),
  )
}

function parseTerm(term: string): Result<(labels: Labels) => boolean, Problem> {
  const [, key, operator, value] = /^([^=!]+)(!=|==?)(.*)$/.exec(term.trim()) ?? []
  if (!key) return err(problem('usage', `"${term}" is no selector`, 'Write key=value or key!=value.'))
  return ok((labels) => (getOwn(labels, key) === value) !== (operator === '!='))
}

export function unknownSandbox(name: string, known: string[]): Problem {
  const next =
    known.length > 0 ? didYouMean(name, known) : 'There are none yet. Check --state-dir, or run "sandkeeper reconcile".'
  return problem('sandbox.unknown', `there is no sandbox "${name}"`, next)
}
