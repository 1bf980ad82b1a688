import { once } from 'node:events'
import { createServer } from 'node:http'
import { expect, onTestFinished, test } from 'vitest'
import { send } from '../../agents/system/outbound.ts'

/** Answers with what it was asked, and refuses every tunnel. */
async function server(name) {
  const logins = []
  const it = createServer(({ url, headers }, response) => {
    logins.push(headers['proxy-authorization'])
    response.end(`${name} ${url}`)
  })
  it.on('connect', ({ headers }, socket) => {
    logins.push(headers['proxy-authorization'])
    socket.end('HTTP/1.1 403 Forbidden\r\n\r\n')
  })
  await once(it.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void it.close())
  return { at: `127.0.0.1:${it.address().port}`, logins }
}

const get = (url, env) => send('GET', url, {}, undefined, env)

test("a proxy's login is percent-decoded, for plain requests and for tunnels", async () => {
  const proxy = await server('proxy')
  const address = `http://me%40corp:p%3Ass@${proxy.at}`
  expect((await get('http://example.com/a', { http_proxy: address })).body).toBe('proxy http://example.com/a')
  expect(await get('https://example.com/a', { HTTPS_PROXY: address })).toEqual({ status: 403, body: 'policy_denied' })
  expect(proxy.logins).toEqual(Array(2).fill(`Basic ${btoa('me@corp:p:ss')}`))
})

test('a proxy without a scheme speaks HTTP', async () => {
  const proxy = await server('proxy')
  expect((await get('https://example.com/', { https_proxy: proxy.at })).status).toBe(403)
})

test('no_proxy names hosts, with or without a port', async () => {
  const [proxy, origin] = [await server('proxy'), await server('origin')]
  const answerer = async (no_proxy) =>
    (await get(`http://${origin.at}/`, { http_proxy: proxy.at, no_proxy })).body.split(' ')[0]
  for (const list of [origin.at, 'a.example, 127.0.0.1', '*']) expect(await answerer(list)).toBe('origin')
  for (const list of ['', '127.0.0.1:1', 'example.com']) expect(await answerer(list)).toBe('proxy')
})
