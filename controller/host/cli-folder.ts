// A CLI drives only gateways of its own line, so a move from OpenShell 0.0 to 0.1 needs two.
import { delimiter, resolve } from 'node:path'

/** The folder that SANDKEEPER_GATEWAY_CLI, a comma-separated list of GATEWAY=FOLDER, names for a gateway, or ''. */
export function cliFolderOf(gateway: string, { SANDKEEPER_GATEWAY_CLI = '' }: NodeJS.ProcessEnv): string {
  const entry = SANDKEEPER_GATEWAY_CLI.split(',')
    .map((each) => each.trim())
    .find((each) => each.startsWith(`${gateway}=`))
  return entry ? resolve(entry.slice(gateway.length + 1)) : ''
}

export const withFolderOnPath = (env: NodeJS.ProcessEnv, folder: string): NodeJS.ProcessEnv =>
  folder ? { ...env, PATH: `${folder}${delimiter}${env.PATH ?? ''}` } : env
