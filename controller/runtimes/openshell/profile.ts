import { supportsStablePlaceholder } from '../../../reconcilers/compare/profiles.ts'
import type { Credential, Placement } from '../../../reconcilers/model/desired.ts'
import { inspected } from '../../../reconcilers/model/endpoint.ts'

/** It lists no binaries, so its endpoints bind the credential and grant nothing. */
export function profileOf(
  { provider, variable, destinations, endpoints, placement }: Credential,
  placed = false,
  stable = false,
): object {
  return {
    id: provider,
    display_name: `${variable}, kept by sandkeeper`,
    credentials: [
      {
        name: 'secret',
        env_vars: [variable],
        required: true,
        ...(placed && styleOf(placement)),
        ...(stable && supportsStablePlaceholder({ placement }) && { stable_placeholder: true }),
      },
    ],
    endpoints: endpoints ?? destinations.map(inspected),
  }
}

function styleOf(placement: Placement | undefined): object {
  switch (placement?.in) {
    case 'bearer':
    case 'basic':
      return { auth_style: placement.in, header_name: 'authorization' }
    case 'header':
      return { auth_style: 'header', header_name: placement.name.toLowerCase() }
    case 'query':
      return { auth_style: 'query', query_param: placement.name }
    case 'path':
      return { auth_style: 'path_subtree', path_template: placement.template }
    // A body needs only its endpoint's flag, and OpenShell's default is the Authorization header.
    case 'body':
    case undefined:
      return {}
  }
}
