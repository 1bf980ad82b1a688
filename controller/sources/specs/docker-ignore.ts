// Which files of a folder a container engine leaves out of a build.
import { existsSync, readFileSync } from 'node:fs'
import { join, posix } from 'node:path'

type IsIgnored = (path: string, isFolder: boolean) => boolean

/** BuildKit and Podman each prefer a file of their own to .dockerignore. */
const IGNORE_FILES = ['.dockerignore', 'Dockerfile.dockerignore', '.containerignore']

/** Undefined without a .dockerignore. A path is ignored if every engine ignores it, and a folder if all in it is. */
export function dockerIgnore(folder: string): IsIgnored | undefined {
  const texts = IGNORE_FILES.map((name) => join(folder, name)).map((file) =>
    existsSync(file) ? readFileSync(file, 'utf8') : undefined,
  )
  if (texts[0] === undefined) return undefined
  const lists = texts.flatMap((text) => (text === undefined ? [] : listOf(text)))
  return (path, isFolder) =>
    path !== 'Dockerfile' && !IGNORE_FILES.includes(path) && lists.every((ignores) => ignores(path, isFolder))
}

/** Patterns start at the folder, cover what is below a match, and the last one that matches decides. */
function listOf(text: string): IsIgnored {
  const rules = text
    .split('\n')
    .filter((line) => !/^\uFEFF?#|^\s*$/.test(line))
    .map((line) => {
      const keeps = line.trim().startsWith('!')
      const pattern = posix.normalize(line.trim().replace(/^!\s*/, '')).replace(/^\/|\/$/g, '')
      return {
        keeps,
        names: pattern.split('/').map((name) => (name.includes('**') ? undefined : regexOf(name))),
        whole: regexOf(pattern),
      }
    })
  return (path, isFolder) => {
    const last = rules.findLastIndex(({ whole }) => whole.test(path))
    if (rules[last]?.keeps !== false) return false
    const steps = path.split('/')
    const reachesBelow = ({ keeps, names }: (typeof rules)[number]): boolean => {
      const anyDepth = names.indexOf(undefined)
      return (
        keeps && steps.slice(0, anyDepth < 0 ? undefined : anyDepth).every((step, index) => names[index]?.test(step))
      )
    }
    return !isFolder || !rules.slice(last + 1).some(reachesBelow)
  }
}

function regexOf(pattern: string): RegExp {
  const source = pattern.replace(/\*\*+\/?|\[[^\]]+\]|\\?[^]/g, (part, at: number) => {
    if (part.startsWith('**')) return at + part.length === pattern.length ? '.*' : '(.*/)?'
    if (part === '*' || part === '?') return part === '*' ? '[^/]*' : '[^/]'
    return /^\[.+\]$/.test(part) ? part : part.slice(-1).replace(/[^\w/]/, '\\$&')
  })
  return new RegExp(`^${source}(/|$)`)
}
