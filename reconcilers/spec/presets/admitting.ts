import { matcher } from '../../../agents/shared/glob.ts'
import type { Endpoint } from '../../model/policy.ts'
import { SERVICES } from './built-in/index.ts'
import { globMatches, overlap } from '../../compare/endpoints.ts'
import { presetOf } from './preset.ts'

/** A refused connection names its program. A refused request names its method and path, as in `GET /user`. */
type Refused = { host: string; port?: number; binary?: string; request?: string }

/** The name of the narrowest built-in preset that would admit what was refused. `binaries` are the agent's. */
export function presetAdmitting(
  { host, port = 443, binary, request }: Refused,
  binaries: string[],
): string | undefined {
  const [method, path = ''] = request?.split(' ') ?? []
  const admits = (endpoint: Endpoint): boolean =>
    overlap(endpoint, { host, port }) &&
    (endpoint.rules?.some(
      ({ allow }) => !method || (allow.method === method && globMatches(String(allow.path), path, '/')),
    ) ??
      true)
  return Object.entries(SERVICES)
    .map(([name, service]) => presetOf(name, service))
    .find(({ rules }) =>
      rules.some(
        (rule) => rule.endpoints.some(admits) && (!binary || matcher([...binaries, ...rule.binaries])(binary)),
      ),
    )?.name
}
