import { err } from 'neverthrow'
import { problem } from '../model/problem.ts'
import { ifPresent } from '../model/observation.ts'
import { folderProblem } from './agent.ts'
import { propose, type Context, type ReconcilerResult } from './reconciler.ts'

export function marker({ target, view }: Context): ReconcilerResult {
  const port = target.ports.api ?? 0
  const { marker: found, unusable = [], uid } = ifPresent(view.inside) ?? {}
  const closed = view.root ? [] : unusable.filter((folder) => folder.marker)
  const publish = (reason: string, before?: string): ReconcilerResult =>
    closed.length > 0
      ? err(folderProblem(closed, uid))
      : propose({ kind: 'marker.publish', port, reason, changes: [{ what: 'port', before, after: `${port}` }] })

  switch (found?.is) {
    case undefined:
      return publish('the agent does not start without the marker')
    case 'missing':
      return publish('the marker is missing')
    case 'invalid':
      return publish(found.why)
    case 'refused':
      return err(
        problem(
          'marker.refused',
          `the marker cannot be published: ${found.why}`,
          'Make the parent of the marker file a plain folder.',
        ),
      )
    case 'valid':
      if (found.port !== port && found.owner === 'root' && !view.root && uid !== 0) {
        const message = 'root owns the marker, which cannot be changed without the container engine'
        return err(problem('marker.refused', message, 'Reconcile on a host that can reach the container engine.'))
      }
      if (found.port !== port) return publish('the marker names another port', `${found.port}`)
      if (found.owner === 'root' || !view.root) return propose()
      return propose({ kind: 'marker.publish', port, reason: 'the sandbox user owns the marker, and root should' })
  }
}
