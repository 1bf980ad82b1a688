// Every difference between the OpenShell lines that we drive. Parsers accept the output of both.
import { err, ok, type Result } from 'neverthrow'
import coerce from 'semver/functions/coerce.js'
import gte from 'semver/functions/gte.js'
import { problem, type Problem } from '../../../reconcilers/model/problem.ts'
import { mapValues } from '../../../reconcilers/model/values.ts'
import type { Capabilities } from '../../../reconcilers/model/observed.ts'

export const PAGE_SIZE = 100

export interface Dialect {
  line: string
  traits: Omit<Capabilities, 'isolates' | 'engine' | 'version'>
  page(position: { offset: number; token?: string }): string[]
  forwardList: string[]
  /** The command that prints a sandbox's policy, and on 0.1 the revision that the sandbox has loaded. */
  policyQuery: (name: string) => string[]
  exec: string[]
  attach: string[]
  /** The CLI has `policy lint`. */
  lintsPolicy?: boolean
  /** The most that exec takes on stdin. */
  stdinBytes: number
}

const LINE_0_0: Dialect = {
  line: '0.0',
  traits: { root: true, fixesTcpAtCreation: true },
  page: ({ offset }) => ['--limit', `${PAGE_SIZE}`, '--offset', `${offset}`],
  forwardList: [],
  policyQuery: (name) => ['policy', 'get', name, '--base'],
  exec: [],
  attach: [],
  stdinBytes: 1 << 20,
}

const LINE_0_1: Dialect = {
  line: '0.1',
  traits: {
    root: false,
    privateNames: true,
    recoversFromError: true,
    refusesTlsModes: true,
    admitsResources: true,
    reachesLoopback: true,
    validatesCreate: true,
    requiresImageCommand: true,
  },
  page: ({ token }) => ['--page-size', `${PAGE_SIZE}`, ...(token ? ['--page-token', token] : [])],
  forwardList: ['-o', 'json'],
  policyQuery: (name) => ['sandbox', 'get', name],
  exec: ['--no-login-shell'],
  attach: ['--wait'],
  stdinBytes: 4 << 20,
}

/** The traits of 0.1 that a patch release introduced, each with that release. */
const TRAITS_SINCE = { stablePlaceholders: '0.1.4-0', placesCredentials: '0.1.8-0', requiresPlaintextOptIn: '0.1.15-0' }

/** In 0.1 a sandbox has two containers, and this label marks the one that runs the agent. */
export const ROLE_LABEL = 'openshell.ai/isolation-role'
export const isWorkload = (role: string | undefined): boolean => !role || role === 'sandbox'

export function dialectOf(what: string, versionText: string): Result<Dialect, Problem> {
  const version = coerce(/\d+\.\d+\.\d+\S*/.exec(versionText)?.[0], { includePrerelease: true })
  const refuse = (found: string): Result<Dialect, Problem> =>
    err(problem('openshell.version', `${what} ${found}`, 'Install OpenShell 0.0.111 or a later 0.0 or 0.1 release.'))

  if (!version) return refuse('reports no version that sandkeeper can read')
  if (gte(version, '0.2.0-0')) return refuse(`is version ${version.version}, newer than any that sandkeeper supports`)
  if (gte(version, '0.1.0-0')) {
    const traits = { ...LINE_0_1.traits, ...mapValues(TRAITS_SINCE, (since) => gte(version, since)) }
    return ok({ ...LINE_0_1, traits, lintsPolicy: gte(version, '0.1.10-0') })
  }
  return gte(version, '0.0.111') ? ok(LINE_0_0) : refuse(`is version ${version.version}, which is too old`)
}
