// An image registry at REGISTRY, and the images that a gateway finds. The words of its faults are those of Docker 20.10.
import { createHash } from 'node:crypto'
import { imageFile } from './state.js'

export const REGISTRY = 'registry.test:5000'

function faultOf({ settings }, name) {
  const [host] = name.split('/')
  if (host !== REGISTRY || settings.registry === 'down')
    return `Get "https://${host}/v2/": dial tcp: connect: connection refused`
  return settings.registry === 'login' ? 'no basic auth credentials' : undefined
}

export function push(world, image, name) {
  const fault = faultOf(world, name)
  if (fault) return { fault }
  const digest = `sha256:${createHash('sha256').update(image.id).digest('hex')}`
  world.state.write(`registry/${imageFile(name.replace(/:[^:]+$/, `@${digest}`))}`, image)
  return { digest }
}

export const pullFault = (world, name) =>
  name.startsWith(`${REGISTRY}/`)
    ? (faultOf(world, name) ?? `manifest for ${name} not found: manifest unknown: manifest unknown`)
    : `pull access denied for ${name}`

/** A remote gateway sees nothing that was built here, and keeps what it has pulled. */
export function imageAtGateway(world, name) {
  const { state, settings, gateway } = world
  const local = state.read(imageFile(name))
  if (local) return local.isBuilt && settings.remote === gateway ? undefined : local
  const kept = `gateways/${gateway}/${imageFile(name)}`
  const image = state.read(kept) ?? (faultOf(world, name) ? undefined : state.read(`registry/${imageFile(name)}`))
  if (image) state.write(kept, image)
  return image
}
