import { dialects } from '../../shared/dialects.ts'
import type { Check } from '../../shared/protocol.ts'
import { type Answer, send } from '../../system/outbound.ts'
import { commonFault, type ProbeResult, verdict } from './verdict.ts'

/** Lists the endpoint's models, in its own dialect and with the agent's key. It spends no token. */
export async function checkInference(
  { baseUrl, keyVariable, expects }: Check & { kind: 'inference' },
  env: NodeJS.ProcessEnv,
): Promise<ProbeResult> {
  const { dialect = 'openai', model, isNamed, keyPath } = expects ?? {}
  const { keyHeader, headers, listPath, redundantPath = '' } = dialects[dialect]
  const key = keyVariable && `${env[keyVariable]}`
  const login = key ? (keyHeader ? { [keyHeader]: key } : { authorization: `Bearer ${key}` }) : {}
  const root = baseUrl.replace(new RegExp(`(${redundantPath})?/*$`), '')
  const get = (path: string): Promise<Answer> => send('GET', root + path, { ...headers, ...login })

  const refusal = keyPath && faultOf(await get(keyPath))
  if (refusal) return refusal
  const answer = await get(listPath)
  const fault = faultOf(answer)
  if (fault) return fault
  const names = answer.status === 200 ? namesIn(answer.body) : undefined
  if (!names) {
    const said = `answers HTTP ${answer.status} with no list of models`
    return dialect === 'ollama'
      ? verdict('functional', 'WrongServer', `the server is not Ollama: it ${said}`)
      : verdict('ok', 'Unverified', `the model endpoint ${said}`)
  }

  const reachable = verdict('ok', 'Reachable', 'the model endpoint lists its models')
  if (!model) return reachable
  // Ollama's default tag may be left out, and after a colon other providers take options, such as a way of routing.
  const spellings = [model, dialect === 'ollama' ? `${model}:latest` : model.replace(/:\w+$/, '')].map(plain)
  if (names.some((name) => spellings.includes(name))) return reachable
  // Many an OpenAI-compatible server takes any name.
  const unlisted = verdict(isNamed ? 'functional' : 'ok', 'ModelNotListed', 'the endpoint does not list the model')
  if (!isNamed || dialect === 'ollama') return unlisted
  // A list can come in pages, and can leave aliases out.
  const one = await get(`${listPath}/${encodeURIComponent(model.replace(/^models\//, ''))}`)
  if (one.status === 200 && nameOf(parsed(one.body))) return reachable
  return commonFault(one) ?? unlisted
}

function faultOf(answer: Answer): ProbeResult | undefined {
  const { status, body } = answer
  // Gemini takes a wrong key for a bad request.
  const isRefused = status === 401 || status === 403 || (status === 400 && body.includes('API_KEY_INVALID'))
  const refusal = verdict('functional', 'KeyRefused', `the model endpoint answers HTTP ${status}`)
  return commonFault(answer) ?? (isRefused ? refusal : undefined)
}

/** Undefined where the text is no list of models. */
function namesIn(body: string): string[] | undefined {
  const { data, models } = parsed(body)
  const list = Array.isArray(data) ? data : models
  return Array.isArray(list) ? list.flatMap((entry) => nameOf(entry) ?? []) : undefined
}

function nameOf(entry: unknown): string | undefined {
  const { id, name } = Object(entry) as { id?: unknown; name?: unknown }
  const found = id ?? name
  return typeof found === 'string' ? plain(found) : undefined
}

const plain = (name: string): string => name.replace(/^models\//, '').toLowerCase()

function parsed(body: string): Record<string, unknown> {
  try {
    return Object(JSON.parse(body)) as Record<string, unknown>
  } catch {
    return {}
  }
}
