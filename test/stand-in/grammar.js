// The commands and flags of each line. A flag that ends in "=" takes a value.
const GLOBAL = '-g= --gateway= --gateway-endpoint= --workspace= --version -V'
const OUTPUT = '-o= --output='
const READINESS = `--wait --timeout= ${OUTPUT}`
const PAGED = [OUTPUT, '--limit= --offset=', '--page-size= --page-token=']

/** For each command: the flags of both lines, those of 0.0 alone, and those of 0.1 alone. */
const COMMANDS = {
  '': [],
  status: [OUTPUT],
  'gateway list': [OUTPUT],
  'gateway info': [OUTPUT],
  'workspace list': PAGED,
  'settings set': ['--global --key= --value= --yes'],
  'sandbox list': [`--selector= ${PAGED[0]}`, ...PAGED.slice(1)],
  'sandbox get': [OUTPUT],
  'sandbox create': [
    '--name= --from= --policy= --provider= --label= --cpu= --memory= --gpu= --driver-config-json= --detach --no-auto-providers --no-tty',
    '',
    '--timeout= --restart-policy=',
  ],
  'sandbox start': [],
  'sandbox stop': [],
  'sandbox resume': [],
  'sandbox delete': [],
  'sandbox exec': ['-n= --name= --no-tty --timeout=', '', '--no-login-shell'],
  'sandbox upload': ['--no-git-ignore'],
  'sandbox provider list': ['', '', `${OUTPUT} ${PAGED[2]}`],
  'sandbox provider attach': ['', '', READINESS],
  'sandbox provider detach': ['', '', READINESS],
  'provider list': PAGED,
  'provider create': ['--name= --type= --credential= --config='],
  'provider update': ['--credential= --config=', '', READINESS],
  'provider delete': [],
  'provider list-profiles': [OUTPUT],
  'provider profile import': ['-f= --file='],
  'provider profile export': [OUTPUT],
  'provider profile update': ['-f= --file='],
  'provider profile delete': [],
  'policy get': [`--base --full --rev= ${OUTPUT}`],
  'policy lint': [],
  'policy set': ['--policy= --wait --timeout= --global --yes'],
  'policy delete': ['--global --yes'],
  'forward list': ['', '', OUTPUT],
  'forward start': ['-d --background'],
  'forward stop': [],
  'forward service': ['--target-port= --target-host= --local='],
  logs: ['-n= --since= --source= --level='],
}
const ONLY_0_1 = ['sandbox resume', 'policy lint']

const flagsIn = (...lists) => lists.join(' ').split(' ').filter(Boolean)

export const SWITCHES = flagsIn(GLOBAL, ...Object.values(COMMANDS).flat()).filter((flag) => !flag.endsWith('='))

/** The command that the words name, or the parser's complaint. */
export function recognise({ words, flags }, modern) {
  const name = Object.keys(COMMANDS).find((each) => `${words.join(' ')} `.startsWith(`${each} `))
  if (name === undefined || (!modern && ONLY_0_1.includes(name)))
    return { complaint: `unrecognized subcommand '${words.join(' ')}'` }
  const [both, old, recent] = COMMANDS[name]
  const known = flagsIn(GLOBAL, both, modern ? `${recent ?? ''} --color=` : old).map((flag) => flag.replace('=', ''))
  const unknown = Object.keys(flags).find((flag) => !known.includes(flag))
  if (unknown) return { complaint: `unexpected argument '${unknown}' found` }
  return { name, operands: words.slice(name.split(' ').length) }
}
