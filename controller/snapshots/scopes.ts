// Which of a sandbox's paths are treated in which way.
import type { Scope, DatabaseRules } from '../../agents/shared/protocol.ts'
import { DISPLACED_KEYS, SET_ASIDE, STAGING } from '../../agents/shared/layout.ts'
import type { Desired } from '../../reconcilers/model/desired.ts'

const anyFolder = (names: string[]): string[] => names.map((name) => `**/${name}`)

/** The logins of common tools. The workspace is the sandbox user's home folder. */
const TOOL_LOGINS = anyFolder([
  '.aws/credentials',
  '.config/gh/hosts.yml',
  '.docker/config.json',
  '.git-credentials',
  '.gnupg',
  '.kube/config',
  '.netrc',
  '.ssh/id_*',
])
const SETTINGS = anyFolder(['.env*', '*.env', '.npmrc', '.pypirc', 'pip.conf'])
const WITH_URLS = anyFolder([
  '.git/config',
  'package.json',
  'package-lock.json',
  'pyproject.toml',
  'requirements*.txt',
  'uv.lock',
  'poetry.lock',
])

/** A manifest's pattern counts beside the home too where it stands for any folder: `backups` there is the user's own. */
const everywhere = ({ manifest: { home } }: Desired, patterns: string[]): Scope => ({
  home,
  inHome: patterns,
  beside: patterns.filter((pattern) => pattern.startsWith('**/')),
})

export const credentialFiles = (desired: Desired): Scope =>
  everywhere(desired, [...(desired.manifest.state?.credentials ?? []), DISPLACED_KEYS, ...TOOL_LOGINS])

export const setAside = (desired: Desired): Scope => everywhere(desired, [`**/*${SET_ASIDE}*`])

/** What not even a replacement carries. */
export const neverSaved = ({ manifest: { home, runtimeFiles = [] } }: Desired): Scope => ({
  home,
  inHome: [...runtimeFiles, '**/*.db-shm', '**/*.sqlite-shm', STAGING],
  beside: [STAGING],
})

/** What the agent can make again. */
export const caches = (desired: Desired): Scope => everywhere(desired, desired.manifest.state?.regenerable ?? [])

/** What a snapshot omits without a note. */
export function notState(desired: Desired): Scope {
  const { history } = desired.manifest.state ?? {}
  const { includePromptHistory, exclude } = desired.snapshots
  const [never, cached] = [neverSaved(desired), caches(desired)]
  return {
    home: never.home,
    inHome: [...never.inHome, ...cached.inHome, ...(history && !includePromptHistory ? [history] : [])],
    beside: [...never.beside, ...cached.beside],
    anywhere: exclude,
  }
}

/** The agent's configuration, its copies, and dotenv files: here a key's name can show that its value is a secret. */
export function settingsFiles({ manifest: { home, config } }: Desired): Scope {
  const copies = config ? [`${config.file}*`] : []
  return { home, inHome: [...SETTINGS, ...anyFolder(copies)], beside: [...SETTINGS, ...copies] }
}

/** Other files that secrets get into: as the password in a URL, or by being typed. */
export function leakyFiles(desired: Desired): Scope {
  const { history } = desired.manifest.state ?? {}
  return everywhere(desired, [...WITH_URLS, ...anyFolder(['.bash_history', ...(history ? [history] : [])])])
}

export const databaseRules = ({ manifest: { home, state } }: Desired): DatabaseRules => ({
  home,
  program: state?.sqlite,
  logins: state?.databaseLogins,
})
