// The model APIs, each as: where its key goes, how it lists its models, what a chat asks, and how an answer is sent.
// An answer is { text } or { call, input }.

const bearer = ({ authorization = '' }) => authorization.replace(/^Bearer /, '')
const names = (tools = []) => tools.map((tool) => tool.function?.name ?? tool.name)
const stream = (response, events) =>
  void response
    .writeHead(200, { 'content-type': 'text/event-stream' })
    .end(events.map((each) => `${each.type ? `event: ${each.type}\n` : ''}data: ${JSON.stringify(each)}\n\n`).join(''))

const chatCompletions = {
  read: ({ model, messages, tools }) => ({
    model,
    turns: messages.map(({ role, content }) => ({ role, content })),
    tools: names(tools),
  }),
  send({ text, call, input }, chat, response) {
    const calls = [
      { index: 0, id: 'call_1', type: 'function', function: { name: call, arguments: JSON.stringify(input) } },
    ]
    const message = { role: 'assistant', content: text ?? null, ...(call && { tool_calls: calls }) }
    const end = { index: 0, finish_reason: call ? 'tool_calls' : 'stop' }
    const head = {
      id: 'chatcmpl-1',
      model: chat.model,
      usage: { prompt_tokens: 1, completion_tokens: 1, total_tokens: 2 },
    }
    if (!chat.stream) return [200, { ...head, choices: [{ ...end, message }] }]
    const choices = [
      { index: 0, delta: message },
      { ...end, delta: {} },
    ]
    return stream(
      response,
      choices.map((choice) => ({ ...head, choices: [choice] })),
    )
  },
}

const responses = {
  read: ({ model, input, tools }) => ({
    model,
    turns: input.map(({ role, content, output }) => (output ? { role: 'tool', content: output } : { role, content })),
    tools: names(tools),
  }),
  send({ text, call, input }, chat, response) {
    const part = { type: 'output_text', text, annotations: [] }
    const item = call
      ? { type: 'function_call', id: 'fc_1', call_id: 'call_1', name: call, arguments: JSON.stringify(input) }
      : { type: 'message', id: 'msg_1', role: 'assistant', content: [part] }
    const done = { ...item, status: 'completed' }
    const usage = { input_tokens: 1, output_tokens: 1, total_tokens: 2 }
    const whole = { id: 'resp_1', object: 'response', model: chat.model, status: 'completed', output: [done], usage }
    if (!chat.stream) return [200, whole]
    const at = { item_id: item.id, output_index: 0, content_index: 0 }
    const deltas = [
      { type: 'response.content_part.added', ...at, part: { ...part, text: '' } },
      { type: 'response.output_text.delta', ...at, delta: text },
    ]
    return stream(response, [
      { type: 'response.created', response: { ...whole, status: 'in_progress', output: [] } },
      { type: 'response.output_item.added', ...at, item: call ? item : { ...item, content: [] } },
      ...(call ? [] : deltas),
      { type: 'response.output_item.done', ...at, item: done },
      { type: 'response.completed', response: whole },
    ])
  },
}

const messages = {
  read: ({ model, messages: turns, tools }) => ({
    model,
    turns: turns.map(({ role, content }) => ({ role: content[0].type === 'tool_result' ? 'tool' : role, content })),
    tools: names(tools),
  }),
  send({ text, call, input }, chat, response) {
    const block = call ? { type: 'tool_use', id: 'toolu_1', name: call, input } : { type: 'text', text }
    const stop_reason = call ? 'tool_use' : 'end_turn'
    const usage = { input_tokens: 1, output_tokens: 1 }
    const message = { id: 'msg_1', type: 'message', role: 'assistant', model: chat.model, content: [], usage }
    if (!chat.stream) return [200, { ...message, content: [block], stop_reason }]
    const delta = call
      ? { type: 'input_json_delta', partial_json: JSON.stringify(input) }
      : { type: 'text_delta', text }
    return stream(response, [
      { type: 'message_start', message },
      { type: 'content_block_start', index: 0, content_block: { ...block, ...(call ? { input: {} } : { text: '' }) } },
      { type: 'content_block_delta', index: 0, delta },
      { type: 'content_block_stop', index: 0 },
      { type: 'message_delta', delta: { stop_reason }, usage },
      { type: 'message_stop' },
    ])
  },
}

const generateContent = {
  read: ({ contents, tools = [] }, path) => ({
    model: /models\/([^:]+):/.exec(path)[1],
    turns: contents.map(({ role, parts }) => ({ role: parts[0].functionResponse ? 'tool' : role, content: parts })),
    tools: tools.flatMap((each) => names(each.functionDeclarations)),
  }),
  send({ text, call, input }, _chat, response, path) {
    const parts = [call ? { functionCall: { name: call, args: input } } : { text }]
    const usageMetadata = { promptTokenCount: 1, candidatesTokenCount: 1, totalTokenCount: 2 }
    const whole = { candidates: [{ content: { role: 'model', parts }, finishReason: 'STOP' }], usageMetadata }
    return path.endsWith(':generateContent') ? [200, whole] : stream(response, [whole])
  },
}

const ollamaChat = {
  read: chatCompletions.read,
  send({ text = '', call, input }, { model }, response) {
    const calls = call && { tool_calls: [{ function: { name: call, arguments: input } }] }
    const whole = { model, message: { role: 'assistant', content: text, ...calls }, done: true, done_reason: 'stop' }
    response.writeHead(200, { 'content-type': 'application/x-ndjson' }).end(`${JSON.stringify(whole)}\n`)
  },
}

const openAi = (root) => ({
  keyOf: bearer,
  listPath: `${root}/models`,
  list: (models) => ({ object: 'list', data: models.map((id) => ({ id, object: 'model' })) }),
  chats: [
    [`^${root}/chat/completions$`, chatCompletions],
    [`^${root}/responses$`, responses],
  ],
})

/** By host. One without `keyOf` takes no key. */
export const MODEL_APIS = {
  'api.openai.com': openAi('/v1'),
  'openrouter.ai': openAi('/api/v1'),
  'integrate.api.nvidia.com': openAi('/v1'),
  'api.anthropic.com': {
    keyOf: (headers) => (headers['anthropic-version'] && !headers.authorization ? headers['x-api-key'] : undefined),
    listPath: '/v1/models',
    list: (models) => ({ data: models.map((id) => ({ type: 'model', id })), has_more: false }),
    chats: [['^/v1/messages$', messages]],
  },
  'generativelanguage.googleapis.com': {
    keyOf: (headers, path) => (path.includes('/openai/') ? bearer(headers) : headers['x-goog-api-key']),
    listPath: '/v1beta/models',
    openAiListPath: '/v1beta/openai/models',
    list: (models) => ({ models: models.map((id) => ({ name: `models/${id}` })) }),
    chats: [
      ['^/v1beta/models/[^/]+:(streamG|g)enerateContent$', generateContent],
      ['^/v1beta/openai/chat/completions$', chatCompletions],
    ],
  },
  ollama: {
    listPath: '/api/tags',
    list: (models) => ({ models: models.map((id) => ({ name: `${id}:latest`, model: `${id}:latest` })) }),
    chats: [
      ['^/api/chat$', ollamaChat],
      ['^/v1/chat/completions$', chatCompletions],
    ],
  },
}
