import { resolve } from 'node:path'

export const UNIT = 'sandkeeper.service'

const KEY_FILES = ['SOPS_AGE_KEY_FILE', 'SOPS_AGE_SSH_PRIVATE_KEY_FILE']

/** What says where things are, and is no secret. */
const PASSED_ON = [
  'PATH',
  'XDG_CONFIG_HOME',
  'DOCKER_HOST',
  'DOCKER_CONTEXT',
  'CONTAINER_HOST',
  'OPENSHELL_GATEWAY',
  'SANDKEEPER_ENGINE',
  'SSL_CERT_FILE',
  'SSL_CERT_DIR',
  'NODE_EXTRA_CA_CERTS',
  'GIT_SSL_CAINFO',
  'NODE_USE_ENV_PROXY',
  'GNUPGHOME',
  'PASSWORD_STORE_DIR',
  ...KEY_FILES,
  ...['HTTPS_PROXY', 'HTTP_PROXY', 'ALL_PROXY', 'NO_PROXY'].flatMap((name) => [name, name.toLowerCase()]),
]

/** Proxies whose URLs hold a login. systemd shows a unit's variables to whoever asks. */
export const withheld = (env: NodeJS.ProcessEnv): string[] =>
  PASSED_ON.filter((name) => /^(https?|all)_proxy$/i.test(name) && env[name]?.includes('@'))

const literal = (text: string): string => text.replaceAll('%', '%%')
const quote = (text: string): string => (/^[\w/.:=@+-]+$/.test(text) ? text : JSON.stringify(literal(text)))

export function unitText([program = '', ...args]: string[], env: NodeJS.ProcessEnv, environmentFile: string): string {
  const variables = PASSED_ON.filter((name) => !withheld(env).includes(name)).flatMap((name) =>
    env[name] ? `Environment=${quote(`${name}=${KEY_FILES.includes(name) ? resolve(env[name]) : env[name]}`)}\n` : [],
  )
  return `[Unit]
Description=sandkeeper: keeps agent sandboxes as their specs describe
StartLimitIntervalSec=0

[Service]
ExecStart=${[program, ...args.map((word) => word.replaceAll('$', '$$$$'))].map(quote).join(' ')}
${variables.join('')}EnvironmentFile=-${literal(environmentFile)}
# Forwards, and agents on the local runtime, are in this unit's control group and must outlive it.
KillMode=process
TimeoutStopSec=90
Restart=always
RestartSec=10

[Install]
WantedBy=default.target
`
}
