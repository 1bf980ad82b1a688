import { existsSync } from 'node:fs'
import { dirname, join, relative } from 'node:path'
import { git } from '../git/git.ts'

/** Names a folder of specs so that every checkout of one repository gives the same name. `folder` is a real path. */
export async function sourceId(folder: string): Promise<string> {
  const top = repositoryOf(folder)
  if (!top) return folder
  // Reading the file directly also works in a checkout that another user owns.
  const config = join(top, '.git', 'config')
  const where = existsSync(config) ? ['config', '--file', config] : ['-C', top, 'config']
  const remotes = (await git([...where, '--get-regexp', '^remote\\..*\\.url$']).unwrapOr(''))
    .split('\n')
    .filter(Boolean)
  const remote = remotes.find((line) => line.startsWith('remote.origin.url ')) ?? remotes[0]
  return remote ? gitSourceId(remote.slice(remote.indexOf(' ') + 1), relative(top, folder)) : folder
}

/** Drops the scheme, the user, any password and the port, which differ between a laptop's clone and CI's. */
export function gitSourceId(url: string, subfolder: string): string {
  const address = url
    .replace(/^[a-z+]+:\/\/([^/]*@)?([^/:]*)(:\d+)?/i, (_, _user, host: string) => host.toLowerCase())
    .replace(/^([^/@]+@)?([^/:]+):\/?/, (_, _user, host: string) => `${host.toLowerCase()}/`)
    .replace(/\/?(\.git)?\/*$/, '')
  return `${address}//${subfolder}`
}

export function repositoryOf(folder: string): string | undefined {
  if (existsSync(join(folder, '.git'))) return folder
  return dirname(folder) === folder ? undefined : repositoryOf(dirname(folder))
}
