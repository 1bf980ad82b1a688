import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { execa } from 'execa'
import { until } from '../support/until.ts'

const PORT = 8333

/** SeaweedFS's S3 server on loopback, in the namespace that run.sh made. It demands the keys that it gives. */
export async function startS3() {
  const dir = mkdtempSync(join(tmpdir(), 'sk-s3-'))
  const credentials = { accessKey: 'access-key-41b7', secretKey: 'secret-key-90ce52d3' }
  const identities = [{ name: 'backups', credentials: [credentials], actions: ['Admin', 'Read', 'List', 'Write'] }]
  writeFileSync(join(dir, 's3.json'), JSON.stringify({ identities }))
  mkdirSync(join(dir, 'data'))
  const flags = {
    ...{ dir: join(dir, 'data'), ip: '127.0.0.1', 'ip.bind': '127.0.0.1', s3: true, 's3.ip.bind': '127.0.0.1' },
    ...{ 's3.port': PORT, 's3.port.iceberg': 0, 's3.config': join(dir, 's3.json'), 'master.telemetry': false },
    ...{ 'master.volumeSizeLimitMB': 64, 'master.electionTimeout': '1s', 'volume.max': 40 },
  }
  const args = Object.entries(flags).map(([flag, value]) => `-${flag}=${value}`)
  const server = execa('weed', ['server', ...args], { cwd: dir, reject: false, stdio: 'ignore' })
  const url = `http://127.0.0.1:${PORT}`
  const close = async () => {
    server.kill('SIGKILL')
    await server
    rmSync(dir, { recursive: true })
  }
  await until(() => fetch(url).catch(() => undefined), 120_000).catch(async (error) => {
    await close()
    throw error
  })
  return { url, ...credentials, close }
}
