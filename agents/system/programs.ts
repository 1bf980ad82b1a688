import { accessSync, constants } from 'node:fs'
import { delimiter, resolve } from 'node:path'

export function isOnPath(program: string, env = process.env): boolean {
  return (env.PATH ?? '').split(delimiter).some((folder) => {
    try {
      accessSync(resolve(folder, program), constants.X_OK)
      return true
    } catch {
      return false
    }
  })
}
