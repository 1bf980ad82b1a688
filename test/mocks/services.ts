import { MODEL_APIS } from './dialects.ts'
import { TITLE_PROMPT } from './model.ts'

export const FOUND = 'Quokkas live on Rottnest Island'
const HIT = { title: FOUND, url: 'https://example.com/quokka' }

/** By host: where the key goes, and what a search finds. */
const SEARCH_APIS = {
  'api.search.brave.com': {
    keyOf: (headers) => headers['x-subscription-token'],
    found: { web: { results: [{ ...HIT, description: FOUND }] } },
  },
  'api.tavily.com': {
    keyOf: ({ authorization }, body) => authorization?.replace('Bearer ', '') ?? JSON.parse(body).api_key,
    found: { results: [{ ...HIT, content: FOUND }] },
  },
  'api.exa.ai': { keyOf: (headers) => headers['x-api-key'], found: { results: [{ ...HIT, id: HIT.url }] } },
  'api.firecrawl.dev': {
    keyOf: ({ authorization }) => authorization?.replace('Bearer ', ''),
    found: { success: true, data: { web: [{ ...HIT, description: FOUND }] } },
  },
  'api.parallel.ai': {
    keyOf: (headers) => headers['x-api-key'],
    found: { search_id: 'search_1', results: [{ ...HIT, excerpts: [FOUND] }] },
  },
}

export const SERVICE_HOSTS = Object.keys({ ...MODEL_APIS, ...SEARCH_APIS }).filter((host) => host.includes('.'))

/** The one key that the mock of that host takes. */
export const keyFor = (host) => `real-key-7c41d9-${host}`

/**
 * The model and search providers, at their own hosts and, on any host, below /as/HOST. A model is listed and answers
 * while it is in `models`, and is overloaded while it is in `overloaded`. Told "search the web", it does so and repeats
 * the result. `chats` and `searches` hold the requests that had the right key.
 */
export function mockServices() {
  const services = { models: new Set(['first', 'second']), overloaded: new Set(), chats: [], searches: [] }
  const route = ({ url, headers }) => {
    const [, host = headers.host, path] = /^(?:\/as\/([^/]+))?([^?]*)/.exec(url)
    return { host, path }
  }
  const failure = (status, type, message) => [status, { type: 'error', error: { type, message, code: status } }]
  const REFUSED = failure(401, 'authentication_error', 'invalid API key')

  function answerSearch({ url, headers, body }, host) {
    const { keyOf, found } = SEARCH_APIS[host]
    if (keyOf(headers, body) !== keyFor(host)) return REFUSED
    services.searches.push({ host, asked: url + body })
    return [200, found]
  }

  function answerModel({ method, url, headers, body }, response, { host, path }) {
    const { keyOf, listPath, openAiListPath, list, chats } = MODEL_APIS[host]
    if (keyOf && keyOf(headers, path) !== keyFor(host)) return REFUSED
    if (method === 'GET' && path === listPath) return [200, list([...services.models])]
    if (method === 'GET' && path === openAiListPath)
      return [200, { data: [...services.models].map((id) => ({ id: `models/${id}` })) }]
    const api = method === 'POST' && chats.find(([pattern]) => new RegExp(pattern).test(path))?.[1]
    if (!api) return failure(404, 'not_found_error', 'no such path')

    const chat = JSON.parse(body)
    const asked = api.read(chat, path)
    const isAnswered = services.models.has(asked.model) && !services.overloaded.has(asked.model)
    if (!body.includes(TITLE_PROMPT)) services.chats.push({ host, url, ...asked, isAnswered })
    if (isAnswered) return api.send(answerTo(asked), chat, response, path)
    return services.models.has(asked.model)
      ? failure(529, 'overloaded_error', 'Overloaded')
      : failure(404, 'not_found_error', `model not found: ${asked.model}`)
  }

  return Object.assign(services, {
    serves: (request) => route(request).host in { ...MODEL_APIS, ...SEARCH_APIS },
    answer(request, response) {
      const to = route(request)
      return to.host in SEARCH_APIS ? answerSearch(request, to.host) : answerModel(request, response, to)
    },
  })
}

function answerTo({ turns, tools }) {
  const said = (role) => JSON.stringify(turns.filter((turn) => turn.role === role).map(({ content }) => content))
  if (said('tool') !== '[]') return { text: said('tool').includes(FOUND) ? FOUND : `the tool said ${said('tool')}` }
  if (!said('user').includes('search the web')) return { text: 'mock answer' }
  const input = { query: 'quokka' }
  if (tools.includes('web_search')) return { call: 'web_search', input }
  // OpenClaw offers most of its tools through this one.
  return tools.includes('tool_call')
    ? { call: 'tool_call', input: { id: 'web_search', args: input } }
    : { text: 'mock answer' }
}
