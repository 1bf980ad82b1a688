import { Agent, request, type IncomingMessage } from 'node:http'
import { text as readText } from 'node:stream/consumers'
import { err, ok, safeTry } from 'neverthrow'
import { conditionsOf, urlsOf } from '../../../reconcilers/status/conditions.ts'
import { lastAppliedTarget } from '../../../reconcilers/planner/fallback.ts'
import { problem } from '../../../reconcilers/model/problem.ts'
import { answerOf } from '../../../reconcilers/compare/completion.ts'
import { tryAsync } from '../../util/result.ts'
import { parseJson } from '../../util/format.ts'
import { escapeControls } from '../output/terminal.ts'
import { observeReady, openSandbox, redactor } from '../../operations/registered.ts'
import { STALE_PLACEHOLDER_ADVICE } from '../../operations/denials.ts'
import { callerOf } from '../caller.ts'
import type { Handler } from '../verb.ts'

export const chat: Handler<{ timeout: number }> = ([name = '', ...words], options) =>
  safeTry(async function* () {
    const sandbox = yield* openSandbox(callerOf(options), name)
    const view = yield* observeReady(sandbox)
    const target = lastAppliedTarget(view) ?? sandbox.target
    const endpoint = target.desired.manifest.chat
    if (!endpoint) return err(problem('chat.unsupported', `agent ${target.desired.agent} has no chat endpoint`))

    // The key goes only to a listener that is proven ours, with our own process behind it.
    const conditions = conditionsOf({ ...target, ports: { api: target.ports.api ?? 0 } }, view)
    const fault = conditions.find(
      ({ type, status }) => ['AgentHealthy', 'ForwardsReady'].includes(type) && status !== 'True',
    )
    if (fault) return err(problem('chat.unreachable', fault.message, 'Nothing was sent. Run "sandkeeper reconcile".'))

    const key = yield* sandbox.context.deps.store.of(name).serverKey(target.desired)
    const redact = yield* redactor(sandbox)
    const body = { model: endpoint.model ?? name, messages: [{ role: 'user', content: words.join(' ') }] }
    const response = yield* tryAsync('chat.failed', 'the agent did not answer', () =>
      post(`${urlsOf(target).api}${endpoint.path}`, key, body, options.timeout * 1000),
    )
    const text = redact(response.body)
    const answer = yield* answerOf(response.status, text, parseJson(text).unwrapOr(undefined)).mapErr((said) =>
      problem(
        'chat.failed',
        `the agent reports an error (status ${response.status}): ${said.slice(0, 2000)}`,
        /credential.placeholder.in.(the )?request.body/.test(said)
          ? `OpenShell refused the request: ${STALE_PLACEHOLDER_ADVICE}`
          : undefined,
      ),
    )
    return ok({ json: { name, answer }, text: escapeControls(answer) })
  })

async function post(
  url: string,
  key: string,
  body: object,
  timeoutMs: number,
): Promise<{ status: number; body: string }> {
  const headers = { authorization: `Bearer ${key}`, 'content-type': 'application/json' }
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    request(url, { method: 'POST', headers, agent: new Agent(), signal: AbortSignal.timeout(timeoutMs) }, resolve)
      .on('error', reject)
      .end(JSON.stringify(body))
  })
  return { status: response.statusCode ?? 0, body: await readText(response) }
}
