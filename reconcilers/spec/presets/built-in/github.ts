import { READ, type Service, WRITE } from '../preset.ts'

/** Clones, fetches, downloads and the REST API's reads. */
export const github: Service = {
  hosts: {
    'github.com': [...READ, 'POST /*/*/git-upload-pack'],
    'api.github.com': READ,
    'codeload.github.com': READ,
    'raw.githubusercontent.com': READ,
    'objects.githubusercontent.com': READ,
    'release-assets.githubusercontent.com': READ,
  },
  binaries: ['/usr/bin/git', '/usr/bin/gh'],
}

/** GraphQL is here because a query and a mutation are the same POST. */
export const githubWrite: Service = {
  ...github,
  hosts: {
    ...github.hosts,
    'github.com': [...READ, 'POST /*/*/git-upload-pack', 'POST /*/*/git-receive-pack'],
    'api.github.com': WRITE,
    'uploads.github.com': ['POST /repos/**'],
  },
}
