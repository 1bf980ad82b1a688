import { err } from 'neverthrow'
import { problem, warning } from '../model/problem.ts'
import { requireKnown } from '../model/observation.ts'
import { isBuilt, provenReference, pushedReference } from '../model/pushed-images.ts'
import type { Step } from '../model/step.ts'
import { propose, report, type Context, type ReconcilerResult } from './reconciler.ts'
import { replacementOf } from './replace.ts'
import { getOwn } from '../model/values.ts'

const building = (tag: string): Step => ({ kind: 'image.build', tag, reason: 'the image is not on this host' })

export function image(context: Context): ReconcilerResult {
  const { target, view } = context
  const { tag } = target.desired.image
  const isOurs = isBuilt(target.desired.image)
  const replacing = replacementOf(context) !== undefined
  if ((view.sandbox.is !== 'absent' && !replacing) || !view.capabilities.isolates) return propose()
  if (!view.capabilities.engine) return isOurs ? throughRegistry(context) : propose()
  return requireKnown(view.images).andThen((images) => {
    if (getOwn(images, tag)) return propose()
    if (isOurs) return propose(building(tag))
    if (replacing)
      return propose({
        kind: 'image.pull',
        tag,
        reason: 'the image must be on this host before the old sandbox is deleted',
      })
    return report(warning('image.missing', `image ${tag} is not on this host, so the gateway will try to pull it`))
  })
}

/** Each new sandbox gets a push, since only that shows that the registry answers and has the image. */
function throughRegistry({ target, view, observed }: Context): ReconcilerResult {
  const { imageRegistry: registry, desired } = target
  const { tag, layer } = desired.image
  if (provenReference(view.record, target)) return propose()
  if (!registry) {
    const message = 'building an image is unavailable, since no container engine here serves this gateway'
    const otherwise = `set image to one that the gateway can pull${layer ? ', and move packages into that image' : ''}`
    return err(problem('image.unavailable', message, `Set the Host's imageRegistry, or ${otherwise}.`))
  }
  const isHalfWay = observed.sandbox.is === 'absent' && observed.record.carry !== undefined
  if (isHalfWay && pushedReference(view.record, tag)?.startsWith(`${registry}/`)) return propose()
  const push: Step = { kind: 'image.push', tag, registry, reason: "the gateway cannot see this host's images" }
  return requireKnown(view.images).andThen((images) =>
    getOwn(images, tag) ? propose(push) : propose(building(tag), push),
  )
}
