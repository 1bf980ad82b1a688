import { setTimeout as sleep } from 'node:timers/promises'
import { serve } from '../support/net.ts'

/** The start of the prompt with which Hermes asks for a conversation's title. */
export const TITLE_PROMPT = 'You name chat sessions'

/**
 * An OpenAI-compatible model that demands its key. Told "call the tool", it calls `lookup` and repeats the result.
 * Told "in the terminal, run `COMMAND`", it calls Hermes's terminal tool.
 * Told "fetch the page URL", it calls OpenClaw's `web_fetch`.
 * Told "attach PATH", it answers with the line that makes an agent send that file.
 * Set `models` to the names that it has, and it refuses any other with a 404. Set `outage` to a status, and every chat gets that.
 * Set `delayMs`, and every answer takes that long. Hermes's requests for a conversation's title are not among `chats`.
 */
export async function mockModel(key, options?) {
  const model = { key, chats: [], models: undefined, outage: undefined, delayMs: 0 }
  const server = await serve(async ({ method, url, headers, body }, response) => {
    if (headers.authorization !== `Bearer ${model.key}`) {
      return [
        401,
        { error: { message: 'Incorrect API key provided', type: 'invalid_request_error', code: 'invalid_api_key' } },
      ]
    }
    if (method === 'GET' && url === '/v1/models') {
      const data = (model.models ?? ['mock']).map((id) => ({ id, object: 'model', context_length: 128_000 }))
      return [200, { object: 'list', data }]
    }
    if (method !== 'POST' || url !== '/v1/chat/completions') return [404, { error: { message: 'No such path' } }]

    const chat = JSON.parse(body)
    if (!body.includes(TITLE_PROMPT)) model.chats.push(chat)
    if (model.delayMs) await sleep(model.delayMs)
    if (model.outage) return [model.outage, { error: { message: 'The service is unavailable', type: 'server_error' } }]
    if (model.models && !model.models.includes(chat.model)) {
      const message = `The model \`${chat.model}\` does not exist`
      return [404, { error: { message, type: 'invalid_request_error', code: 'model_not_found' } }]
    }
    const message = { role: 'assistant', ...answer(chat) }
    const finish_reason = message.tool_calls ? 'tool_calls' : 'stop'
    const head = { id: 'chatcmpl-1', created: 1, model: chat.model }
    const usage = { prompt_tokens: 1, completion_tokens: 1, total_tokens: 2 }
    if (!chat.stream)
      return [200, { ...head, object: 'chat.completion', choices: [{ index: 0, message, finish_reason }], usage }]

    const chunks = [
      { delta: message, finish_reason: null },
      { delta: {}, finish_reason },
    ].map((choice) =>
      JSON.stringify({ ...head, object: 'chat.completion.chunk', choices: [{ index: 0, ...choice }], usage }),
    )
    response.writeHead(200, { 'content-type': 'text/event-stream' })
    response.end([...chunks, '[DONE]'].map((data) => `data: ${data}\n\n`).join(''))
  }, options)
  return Object.assign(model, server)
}

function answer({ messages, tools = [] }) {
  // OpenClaw can follow a message or a tool's result with a user message of its own.
  const turn = messages.slice(messages.findLastIndex(({ role }) => role === 'assistant') + 1)
  const listTexts = (role) =>
    turn
      .filter((message) => message.role === role)
      .map(({ content }) => (typeof content === 'string' ? content : JSON.stringify(content)))
  if (listTexts('tool').length > 0) return { content: `the tool said ${listTexts('tool').at(-1)}` }
  const said = listTexts('user').join('\n')
  const [, path] = /\battach (~?\/[\w./-]+)/.exec(said) ?? []
  if (path) return { content: `here it is\nMEDIA:${path}` }
  const call = chooseToolCall(
    said,
    tools.map((tool) => tool.function.name),
  )
  if (!call) return { content: 'mock answer' }
  const [name, input] = call
  return {
    content: null,
    tool_calls: [{ index: 0, id: 'call_1', type: 'function', function: { name, arguments: JSON.stringify(input) } }],
  }
}

/** Both agents offer some of their tools only through `tool_call`, each with parameters of its own. */
function chooseToolCall(said, toolNames) {
  const call = (suffix, input) => {
    const name = toolNames.find((each) => each.endsWith(suffix))
    return name && [name, input]
  }
  const [, command] = /in the terminal, run `(.*)`/.exec(said) ?? []
  if (command) return call('terminal', { command })
  const [, url] = /fetch the page (https?:[\w:./-]+)/.exec(said) ?? []
  if (url) return call('web_fetch', { url }) ?? call('tool_call', { id: 'web_fetch', args: { url } })
  if (!said.includes('call the tool')) return undefined
  return call('lookup', {}) ?? call('tool_call', { calls: [{ name: 'mcp__crm__lookup', arguments: {} }] })
}
