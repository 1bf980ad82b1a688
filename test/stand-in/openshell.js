// A stand-in for the openshell program, of the 0.0 or the 0.1 line. A sandbox is a folder and real processes.
// The contract suite runs on it, and on the real programs of both lines.
import { setTimeout as sleep } from 'node:timers/promises'
import { fail, warn } from './errors.js'
import { execCommands } from './exec.js'
import { forwardCommands } from './forwards.js'
import { gatewayCommands, reach } from './gateway.js'
import { recognise, SWITCHES } from './grammar.js'
import { lifecycleCommands } from './lifecycle.js'
import { policyCommands } from './policies.js'
import { profileCommands } from './profiles.js'
import { providerCommands } from './providers.js'
import { sandboxCommands } from './sandboxes.js'
import { parse, print, stateIn, worldOf } from './state.js'

const argv = process.argv.slice(2)
const state = stateIn(process.env.STAND_IN)
const parsed = parse(argv, SWITCHES)
const { flag } = parsed
const world = worldOf(state, flag('-g') ?? flag('--gateway'), flag('--workspace'))
const { settings, modern } = world

function page(key, items) {
  const start = Number(flag(modern ? '--page-token' : '--offset') ?? 0)
  const end = start + Number(flag(modern ? '--page-size' : '--limit') ?? 100)
  const shown = items.slice(start, end)
  print(modern ? { [key]: shown, next_page_token: end < items.length ? `${end}` : '' } : shown)
}

const context = { ...world, ...parsed, page, json: (flag('-o') ?? flag('--output')) === 'json' }
const groups = [
  gatewayCommands,
  sandboxCommands,
  lifecycleCommands,
  execCommands,
  policyCommands,
  profileCommands,
  providerCommands,
  forwardCommands,
]
const commands = Object.assign({}, ...groups.map((group) => group(context)))

const fault = state.faultFor(['openshell', ...argv])
const { name, operands, complaint } = recognise(parsed, modern)
if (complaint) {
  warn(`error: ${complaint}\n\nFor more information, try '--help'.`)
  process.exit(2)
}

if (fault?.hang) await sleep(600_000)
if (fault?.stdout !== undefined) print(fault.stdout)
else if (fault?.error && !fault.after) fail(fault.error)
else if (name === '') print(`openshell ${settings.version}\n`)
else {
  if (!['status', 'gateway list', 'forward list', 'forward stop', 'policy lint'].includes(name)) {
    if (settings.latencyMs) await sleep(settings.latencyMs)
    reach(context)
  }
  await commands[name](...operands)
  if (fault?.error) fail(fault.error)
}
