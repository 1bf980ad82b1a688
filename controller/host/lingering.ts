import { existsSync } from 'node:fs'
import { userInfo } from 'node:os'
import { type Problem, warning } from '../../reconcilers/model/problem.ts'

export function lingering(): Problem[] {
  const { username } = userInfo()
  if (existsSync(`/var/lib/systemd/linger/${username}`)) return []
  const message = 'lingering is off, so the service would end at logout and not start at boot'
  return [warning('service.linger', message, `Run: loginctl enable-linger ${username}`)]
}
