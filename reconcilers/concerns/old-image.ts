import { definitionOf } from '../model/definition.ts'
import { type Desired, imageTag, releasedAs } from '../model/desired.ts'
import { warning } from '../model/problem.ts'
import { type Context, type ReconcilerResult, propose, report } from './reconciler.ts'

/** Names what the spec needs and an image from the first release's Dockerfile lacks. It never replaces the sandbox. */
export function oldImage({ target: { desired }, view }: Context): ReconcilerResult {
  const first = releasedAs(desired)
  const { args } = desired.image.build ?? {}
  if (!first || !args || !view.capabilities.isolates) return propose()
  if (view.record.sandbox?.image.tag !== imageTag(desired.agent, first.context, args)) return propose()

  const next = `For a new image, add REBUILD: "1" to image.args, and run "sandkeeper reconcile --allow-replace". The workspace is carried over.`
  return report(
    ...lacking(desired, args).map(({ what, field }) =>
      warning('image.outdated', `the sandbox's image was built without ${what}, which ${field} needs`, next),
    ),
  )
}

function lacking(desired: Desired, args: Record<string, string>): { what: string; field: string }[] {
  const setting = (key: string): unknown => desired.config.find(({ path }) => path.join('.') === key)?.value
  const endpoints = Object.values(desired.policy.network_policies ?? {}).flatMap((rule) => rule.endpoints)
  return [
    ...(definitionOf(desired)?.additions ?? []).filter(({ isLacking }) => isLacking(setting, args)),
    ...(endpoints.some(({ protocol }) => protocol === 'tcp') ? [{ what: 'nftables', field: '"protocol: tcp"' }] : []),
  ]
}
