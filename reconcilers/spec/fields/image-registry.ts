import { annotated, text } from '../../../agents/shared/schema-parts.ts'
import { about } from './parts.ts'

const LABEL = '[a-z0-9]+(-+[a-z0-9]+)*'
// An engine takes any other first part for an account on Docker Hub.
const HOST = `(localhost|${LABEL}(\\.${LABEL})+|${LABEL}(?=:))(:[1-9][0-9]{0,4})?`
const FOLDER = '[a-z0-9]+((\\.|__?|-+)[a-z0-9]+)*'

export const ImageRegistry = annotated(
  text(
    `^${HOST}(/${FOLDER})*$`,
    'a host and a path in lower case, with no scheme or tag, such as registry.example.com/agents',
  ),
  about("Where built images are pushed, for a gateway that cannot see this host's container engine."),
)
