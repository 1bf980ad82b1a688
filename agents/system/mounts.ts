import { existsSync, readFileSync, realpathSync } from 'node:fs'

const TABLE = '/proc/self/mountinfo'

/** Whether a path is in a container engine's volume. That may go with its container, so its files count as the sandbox's own. */
export const isVolume = (path: string): boolean => /\/volumes\/[^/]+\/_data(\/|$)/.test(path)

const unescaped = (field: string): string =>
  field.replace(/\\([0-7]{3})/g, (_, octal: string) => String.fromCharCode(parseInt(octal, 8)))

/** The mount points below a folder, each as a path from there that starts with "/". Only Linux lists them. */
export function mountsBelow(folder: string): string[] {
  if (!existsSync(TABLE) || !existsSync(folder)) return []
  const top = realpathSync(folder).replace(/\/$/, '')
  return readFileSync(TABLE, 'utf8')
    .split('\n')
    .flatMap((line) => {
      const [source = '', point = ''] = line.split(' ').slice(3, 5).map(unescaped)
      return point.startsWith(`${top}/`) && !isVolume(source) ? point.slice(top.length) : []
    })
}
