// Names what stands between a sandbox and a model server on its own host, with the fix.
import { dialects } from '../../agents/shared/dialects.ts'
import type { Check, CheckResult } from '../../agents/shared/protocol.ts'
import type { Location } from '../../reconcilers/model/record.ts'
import { valueAt } from '../../reconcilers/model/values.ts'
import { ANY_ADDRESS, type ServerQuery } from '../host/model-server.ts'
import { parseJson } from '../util/format.ts'
import { shellWord } from '../util/shell.ts'
import type { Dependencies } from './dependencies.ts'

type InferenceCheck = Check & { kind: 'inference' }

export interface ServerVerdict {
  reason: 'Reachable' | 'ServerNotRunning' | 'ServerBoundElsewhere' | 'ServerFailing' | 'WrongServer' | 'ModelNotListed'
  message: string
  /** Absent where nothing stands in the way. */
  next?: string
  /** False where the address that sandboxes reach is not known, so that the server may be in order after all. */
  isCertain: boolean
}

/** Ollama would otherwise cut an agent's prompt short, and say nothing. It never exceeds what the model can take. */
const OLLAMA_CONTEXT = 'OLLAMA_CONTEXT_LENGTH=65536'

/** Undefined unless the check's URL is a plain HTTP server on this machine. */
export async function examineModelServer(
  deps: Dependencies,
  place: Location,
  check: InferenceCheck,
): Promise<ServerVerdict | undefined> {
  const query = await queryFor(deps, place, check)
  if (!query) return undefined
  const { address, answer, listens } = await deps.host.lookAtServer(query)
  const port = new URL(query.url).port || '80'
  const { dialect, model = '' } = check.expects ?? {}
  const [at, isOllama] = [`${address}:${port}`, dialect === 'ollama']
  const server = isOllama ? 'Ollama' : 'the model server'
  const pull = `OLLAMA_HOST=${at} ollama pull ${shellWord(model)}`
  const verdict = (reason: ServerVerdict['reason'], message: string, next?: string): ServerVerdict => ({
    reason,
    message,
    next,
    isCertain: reason !== 'ServerBoundElsewhere' || address !== ANY_ADDRESS,
  })

  if (!answer) {
    const caution = address === ANY_ADDRESS ? 'Close that port to other machines with a firewall. ' : ''
    const start = isOllama
      ? `Run: OLLAMA_HOST=${at} ${OLLAMA_CONTEXT} ollama serve, and then: ${pull}`
      : `Start it so that it listens on ${at}.`
    return listens
      ? verdict(
          'ServerBoundElsewhere',
          `${server} listens on this host, but does not answer at ${at}, where sandboxes reach it`,
          caution + start,
        )
      : verdict(
          'ServerNotRunning',
          `${server} is not running: nothing listens on port ${port} of this host`,
          caution + start,
        )
  }
  if (answer.status >= 500)
    return verdict('ServerFailing', `${server} at ${at} answers HTTP ${answer.status}`, 'See its log.')
  const models = valueAt(parseJson(answer.body).unwrapOr(undefined), ['models'])
  // A proxy that asks for a key may have Ollama behind it.
  if (isOllama && !Array.isArray(models) && ![401, 403].includes(answer.status))
    return verdict('WrongServer', `the server at ${at} is not Ollama`, 'Free that port, or set inference.baseUrl.')
  return isOllama && Array.isArray(models) && lacksModel(models, model)
    ? verdict('ModelNotListed', `Ollama at ${at} has not pulled the model ${model}`, `Run: ${pull}`)
    : verdict('Reachable', `${server} answers at ${at}`)
}

async function queryFor(deps: Dependencies, place: Location, check: InferenceCheck): Promise<ServerQuery | undefined> {
  const { listPath, redundantPath = '' } = dialects[check.expects?.dialect ?? 'openai']
  const url = new URL(check.baseUrl.replace(new RegExp(`(${redundantPath})?/*$`), '') + listPath)
  if (url.protocol !== 'http:') return undefined
  if (place.runtime === 'local') return /^(localhost|127(\.\d+){3})$/.test(url.hostname) ? { url: url.href } : undefined
  if (url.hostname !== 'host.openshell.internal') return undefined

  const runtime = deps.runtime(place)
  // Without an engine here, the gateway's host may be another machine.
  const engine = await runtime.engine().unwrapOr(undefined)
  const capabilities = await runtime.capabilities().unwrapOr(undefined)
  if (!engine || !capabilities) return undefined
  url.hostname = '127.0.0.1'
  return { url: url.href, engine: capabilities.reachesLoopback ? undefined : engine.program }
}

/** Ollama ignores case, and takes a name without a tag for the tag `latest`. */
function lacksModel(models: unknown[], model: string): boolean {
  const names = [model, `${model}:latest`].map((name) => name.toLowerCase())
  return !models.some((each) => names.includes(String(valueAt(each, ['name'])).toLowerCase()))
}

/** The result of a check inside the sandbox, with the cause that this host sees for its failure. */
export async function withHostsView(
  deps: Dependencies,
  place: Location,
  checks: Check[],
  result: CheckResult,
): Promise<CheckResult> {
  const check = checks.find(({ name }) => name === result.name)
  const isExplicable = result.outcome !== 'ok' && ['Unreachable', 'ModelNotListed'].includes(result.reason)
  if (check?.kind !== 'inference' || !isExplicable) return result
  const seen = await examineModelServer(deps, place, check)
  if (!seen || seen.reason === 'ServerFailing') return result
  if (seen.next) return { ...result, reason: seen.reason, detail: `${seen.message}. ${seen.next}` }
  if (result.reason !== 'Unreachable' || place.runtime === 'local') return result
  const next = "See that the host's firewall admits containers to that port."
  return { ...result, detail: `${result.detail}, though ${seen.message} on the host. ${next}` }
}
