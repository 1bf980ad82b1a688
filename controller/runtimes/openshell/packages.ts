// The layer that adds a spec's packages to an image.
import type { Image } from '../../../reconcilers/model/desired.ts'

const SCRIPT = '/usr/local/share/sandkeeper/install-packages.sh'

/** Each has a layer of its own, and the later ones may need what apt installs. */
const MANAGERS = ['apt', 'pip', 'npm'] as const

/** For the context dist/packages. `user` is the base image's. Names are arguments, and pass through no shell. */
export function dockerfileOf({ base, packages }: NonNullable<Image['layer']>, user: string): string {
  const installs = MANAGERS.flatMap((manager) => {
    const names = packages[manager]
    return names ? `RUN ${JSON.stringify(['/bin/sh', SCRIPT, manager, ...names])}` : []
  })
  const steps = [`COPY install-packages.sh ${SCRIPT}`, ...installs]
  return [`FROM ${base}`, ...(user ? ['USER 0', ...steps, `USER ${user}`] : steps), ''].join('\n')
}
