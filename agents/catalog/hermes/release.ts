import type { Release } from '../../shared/definition.ts'
import { isAtLeast } from '../version.ts'

const LAST_ON_PYPI = '0.19.0'
/** Earlier tags are dates, such as v2026.9.24. */
export const FIRST_WITH_NUMBERED_TAG = '0.21.6'
/** These releases build their dashboard with pnpm and a package manager of their own. */
const FIRST_WITHOUT_SOURCE_RECIPE = '0.23'
const UPSTREAM_IMAGE = 'docker.io/nousresearch/hermes-agent'

/** A release may bring a Python of its own. install.sh refuses one that lies where no network rule would admit it. */
export const BUNDLED_PYTHON = '/opt/hermes/**/python3*'
const binaries = [BUNDLED_PYTHON]

export const parseReleaseNumber = (version: string): string | undefined => /^v?(\d+(?:\.\d+)*)/.exec(version)?.[1]
export const isOnPypi = (number: string): boolean => isAtLeast(LAST_ON_PYPI, number)

/** Up to 0.19.0 a release is on PyPI. A later one is named by its tag, of the upstream image or in a git repository. */
export function release(version: string | undefined, args: Record<string, string>): Release {
  if (!version) {
    if (args.SOURCE) return requireTag('image.args.SOURCE needs image.version', 'v0.21.6')
    // These arguments configure an installation with pip.
    return args.BASE || args.EXTRAS ? { version: LAST_ON_PYPI } : {}
  }
  const number = parseReleaseNumber(version)
  const isDate = number !== undefined && isAtLeast(number, '2026')
  const isAtLeastRelease = (minimum: string): boolean => number !== undefined && !isDate && isAtLeast(number, minimum)
  if (args.SOURCE) {
    const fault = {
      message: `Hermes ${version} cannot be built from image.args.SOURCE, which works for releases before ${FIRST_WITHOUT_SOURCE_RECIPE}`,
      next: `Remove SOURCE, to use the upstream image ${UPSTREAM_IMAGE}:v${number}. image.args.BASE names a mirror of it.`,
    }
    return { args: { METHOD: 'source' }, binaries, ...(isAtLeastRelease(FIRST_WITHOUT_SOURCE_RECIPE) && { fault }) }
  }
  if (number && isOnPypi(number)) return {}
  if (/^v\d/.test(version)) return { args: { METHOD: 'image', BASE: `${UPSTREAM_IMAGE}:${version}` }, binaries }
  // A custom base image may point pip at another index.
  if (number && args.BASE) return {}
  if (/^\d+\.\d+\.\d+$/.test(version) && isAtLeastRelease(FIRST_WITH_NUMBERED_TAG)) return { version: `v${version}` }

  if (!number) return requireTag(`"${version}" names no fixed release of Hermes`, 'v1.0.8')
  return requireTag(
    `Hermes ${version} is not on PyPI, which ends at ${LAST_ON_PYPI}`,
    isDate ? `v${version}` : 'v2026.9.24',
  )
}

const requireTag = (message: string, example: string): Release => ({
  fault: { message, next: `Set image.version to the release's git tag, such as ${example}.` },
})
