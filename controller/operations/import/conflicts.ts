import { type Problem, warning } from '../../../reconcilers/model/problem.ts'
import { type Candidate, skipped } from './examine.ts'

/**
 * Of sandboxes that share a name or a port, keeps the one that holds the forward. One that loses only a port other
 * than its API's is kept without it. `taken` has the ports that specs and the registry already give to others.
 */
export function resolveConflicts(
  candidates: Candidate[],
  taken: Map<number, string>,
): { winners: Candidate[]; problems: Problem[] } {
  const problems: Problem[] = []
  const describe = ({ name, place }: Candidate): string => `${name} on gateway ${place.gateway}`

  const named = candidates.filter((each) => {
    const rivals = candidates.filter((other) => other !== each && other.name === each.name)
    const holder = candidates.find(({ name, forwarded }) => name === each.name && forwarded.length > 0)
    if (rivals.length === 0 || holder === each) return true
    const why = `${describe(each)} shares its name with ${rivals.map(describe).join(' and ')}`
    const next = `${holder ? '' : 'None holds a forward. '}Rename one, or choose with --gateway and --name.`
    problems.push(skipped(each.name, why, next))
    return false
  })

  const winners = named.flatMap((each) => {
    const ports = { ...each.ports }
    for (const [process, { port }] of Object.entries(each.ports)) {
      const owner = taken.get(port) === each.name ? undefined : taken.get(port)
      const rivals = named.filter(
        (other) => other !== each && Object.values(other.ports).some((its) => its.port === port),
      )
      if (!owner && (rivals.length === 0 || each.forwarded.includes(port))) continue
      const holder = rivals.find(({ forwarded }) => forwarded.includes(port))
      const why = `its port ${port} is also that of ${owner ?? (holder ? `${describe(holder)}, which holds the forward` : rivals.map(describe).join(' and '))}`
      if (process === 'api') {
        problems.push(skipped(each.name, why, 'Give it a port of its own, and import again.'))
        return []
      }
      delete ports[process]
      problems.push({ ...warning('import.port', `its ${process} is left out, since ${why}`), sandbox: each.name })
    }
    return [{ ...each, ports }]
  })
  return { winners, problems }
}
