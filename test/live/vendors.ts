import { createSocket } from 'node:dgram'
import { once } from 'node:events'
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { connect } from 'node:net'
import { join } from 'node:path'
import { pipeline } from 'node:stream'
import { createServer } from 'node:tls'
import { execa } from 'execa'
import { VENDOR_HOSTS, vendorCertificate } from '../mocks/vendors.ts'

/**
 * An address of the lab's own network namespace, which containers reach over their bridge. It is from a reserved range,
 * since OpenShell lets no wildcard rule lead to a private one.
 */
const ADDRESS = [240, 0, 0, 1]
/** A name for a test's own server. */
export const SERVER_HOST = 'server.lab.test'
const NAMES = [...VENDOR_HOSTS, SERVER_HOST]

/** The vendors' names lead to the lab, and HTTPS to them ends at the mock that `route` names. Images must trust `ca`. */
export async function startVendors(dir, cache) {
  const kept = join(cache, 'certificate')
  mkdirSync(kept, { recursive: true })
  const { ca, cert, key } = await vendorCertificate(kept)
  const address = ADDRESS.join('.')
  await execa('ip', ['address', 'replace', `${address}/32`, 'dev', 'lo'])
  writeFileSync(join(dir, 'resolv.conf'), `nameserver ${address}\n`)
  await execa('mount', ['--bind', join(dir, 'resolv.conf'), '/etc/resolv.conf'])

  let mockPort
  const dns = createSocket('udp4', (query, from) => dns.send(answer(query), from.port, from.address)).bind(53, address)
  const https = createServer({ cert: readFileSync(cert), key: readFileSync(key) }, (socket) =>
    mockPort ? pipeline(socket, connect(mockPort, '127.0.0.1'), socket, () => {}) : socket.destroy(),
  ).listen(443, address)
  await Promise.all([once(dns, 'listening'), once(https, 'listening')])

  return {
    ca,
    route: (port) => void (mockPort = port),
    async close() {
      dns.close()
      https.close()
      await execa('umount', ['/etc/resolv.conf'])
    },
  }
}

/** The reply to a DNS query: the lab's address for a known name, and NXDOMAIN for any other. */
function answer(query) {
  const labels = []
  let end = 12
  for (; query[end]; end += query[end] + 1) labels.push(query.toString('latin1', end + 1, end + 1 + query[end]))
  const known = NAMES.includes(labels.join('.').toLowerCase())
  const found = known && query.readUInt16BE(end + 1) === 1
  const header = [query[0], query[1], 0x81, known ? 0x80 : 0x83, 0, 1, 0, found ? 1 : 0, 0, 0, 0, 0]
  const record = found ? [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4, ...ADDRESS] : []
  return Buffer.from([...header, ...query.subarray(12, end + 5), ...record])
}
