import { expect, onTestFinished, test } from 'vitest'
import { until } from '../support/until.ts'

/** Longer than Hermes waits for a turn after SIGTERM. */
const TURN_MS = 40_000

/** Sends one message in the conversation `sessionId` to the Hermes of that sandbox, and returns the answer's text. */
export async function chatInSession(p, name, sessionId, content) {
  const headers = {
    authorization: `Bearer ${(await p.run('key', name)).stdout}`,
    'content-type': 'application/json',
    'x-hermes-session-id': sessionId,
    connection: 'close',
  }
  const body = JSON.stringify({ model: name, messages: [{ role: 'user', content }] })
  const url = `http://127.0.0.1:${p.registry()[name].ports.api}/v1/chat/completions`
  const answer = await (await fetch(url, { method: 'POST', headers, body })).json()
  return answer.choices?.[0].message.content ?? JSON.stringify(answer)
}

/** `getSetup` gives a project, the name of its running Hermes, and the mock of that sandbox's model. */
export function drainTest(getSetup) {
  test('a restart lets a long turn finish, and its conversation goes on afterwards', async () => {
    const { p, name, model } = await getSetup()
    const { pid, startTime } = await p.launchRecord(name)
    model.delayMs = TURN_MS
    onTestFinished(() => void (model.delayMs = 0))
    const turn = chatInSession(p, name, 'long-turn', 'think about zebras')
    await until(() => JSON.stringify(model.chats).includes('think about zebras'), 240_000)
    model.delayMs = 0

    const [answer, restart] = await Promise.all([turn, p.json('restart', name)])
    expect([answer, restart.exitCode]).toEqual(['mock answer', 0])
    expect(restart.steps.find(({ kind }) => kind === 'agent.stop').notes ?? []).toEqual([])
    expect(await p.launchRecord(name)).not.toMatchObject({ pid, startTime })
    expect(await chatInSession(p, name, 'long-turn', 'and now?')).toBe('mock answer')
    expect(JSON.stringify(model.chats.at(-1))).toContain('think about zebras')
  })
}
