import { serve } from '../support/net.ts'

/** An Ollama with the models in `pulled`. It passes their chats on to `chat`, a URL that takes `key`. */
export async function mockOllama({ chat, key, ...listen } = {}) {
  const pulled = []
  const server = await serve(async ({ method, url, body }, response) => {
    if (url === '/api/tags') return [200, { models: pulled.map((name) => ({ name, model: name })) }]
    if (method !== 'POST' || url !== '/v1/chat/completions') return [404, { error: 'not found' }]
    const { model } = JSON.parse(body)
    if (!pulled.includes(model)) return [404, { error: { message: `model '${model}' not found` } }]
    const answer = await fetch(chat, { method, body, headers: { authorization: `Bearer ${key}` } })
    response.writeHead(answer.status, { 'content-type': answer.headers.get('content-type') }).end(await answer.text())
  }, listen)
  return { ...server, pulled }
}
