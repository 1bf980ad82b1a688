// The self-test's client. It runs in the sandbox as `node -e`, sends its requests as an agent would, and notes the answers.
import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { send } from '../system/outbound.ts'
import { errorCode } from '../shared/errors.ts'
import type { ProbeCall, ProbeOrder } from '../shared/protocol.ts'

async function call({ url, variable, headers = {}, login, form }: ProbeCall): Promise<object> {
  const held = process.env[variable ?? ''] ?? ''
  const fill = (text: string, value = held): string => text.replace('{credential}', () => value)
  const sent = Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, fill(value)]))
  if (login) sent.authorization = `Basic ${btoa(fill(login))}`
  if (form) sent['content-type'] = 'application/x-www-form-urlencoded'
  const address = fill(url, url.includes('?') ? encodeURIComponent(held) : held)
  return send(form ? 'POST' : 'GET', address, sent, form && fill(form, encodeURIComponent(held))).then(
    ({ status, body }) => ({ held, status, body: body.slice(0, 300) }),
    (error) => ({ held, status: 0, body: errorCode(error) ?? 'no answer' }),
  )
}

function addressOf(host: string): string | undefined {
  const table = existsSync('/etc/hosts') ? readFileSync('/etc/hosts', 'utf8') : ''
  const rows = table.split('\n').map((line) => line.replace(/#.*/, '').trim().split(/\s+/))
  return rows.find((row) => row.includes(host))?.[0]
}

const { host, calls, file } = JSON.parse(process.argv[1] ?? '') as ProbeOrder
void Promise.all(calls.map(call)).then((answers) => {
  writeFileSync(file, JSON.stringify({ address: addressOf(host), answers }))
  process.exit(0)
})
