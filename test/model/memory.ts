import { settledHost } from './host.ts'

/** A settled host whose agents each remember something. */
export async function remembering(specs) {
  const host = await settledHost(specs)
  for (const name of Object.keys(specs)) host.files(name).set('memory', `of ${name}`)
  return host
}
export const stateOf = (host, name = 'a') => [
  host.model.sandboxes.get(name).image,
  host.files(name).get('memory'),
  host.model.serves(host.model.registry()[name].ports.api),
]
export const breakIt = (host, name = 'a') => host.model.shutDown(host.model.sandboxes.get(name), 'Error')
