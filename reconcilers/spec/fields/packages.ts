// Each pattern starts with a letter, a digit or "@", so no entry is an option. None admits a path or a URL.
import { Type } from 'typebox'
import { closed, text } from '../../../agents/shared/schema-parts.ts'
import { about, optional } from './parts.ts'

// apt removes a package whose name ends in "-".
const apt = text(
  '^[a-z0-9][a-z0-9+.-]*(:[a-z0-9]+)?(=[0-9][A-Za-z0-9+.:~-]*)?(?<!-)$',
  "a Debian package's name, such as ffmpeg or jq=1.6-2.1",
)

/** pip and npm take a name with one of their archives' endings for a file. */
const notEndingIn = (endings: string): string => `(?!.*\\.(${endings})(\\[.*)?$)`

const PIP_VERSION = ' *([=!~]=|[<>]=?) *[0-9][A-Za-z0-9.*+!-]*'
const pip = text(
  `^${notEndingIn('whl|zip|t[bglx]z|tar(\\.\\w+)?')}[A-Za-z0-9][\\w.-]*(\\[[\\w., -]+\\])?(${PIP_VERSION}( *,${PIP_VERSION})*)?$`,
  "a Python package's name, such as pandas, pandas==2.2.3 or httpx[http2]>=0.27",
)

const npm = text(
  `^${notEndingIn('tgz|tar(\\.gz)?')}(@[A-Za-z0-9][\\w.-]*/)?[A-Za-z0-9][\\w.-]*(@[\\w^~<>=*][\\w.^~<>=*+| -]*)?$`,
  "an npm package's name, such as cowsay, cowsay@1 or @scope/name@^1.2.0",
)

export const Packages = closed(
  { apt: optional(Type.Array(apt)), pip: optional(Type.Array(pip)), npm: optional(Type.Array(npm)) },
  about("Installed in a layer on the agent's image, when that is built."),
)
