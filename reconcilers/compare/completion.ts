// An agent's answer to a chat request in OpenAI's format.
import { err, ok, type Result } from 'neverthrow'
import { valueAt } from '../model/values.ts'

/**
 * The text of the answer, or else what the agent says of its failure. `data` is the parsed body, if it is JSON. An agent
 * can report its model's failure as a completion, with status 200.
 */
export function answerOf(status: number, body: string, data: unknown): Result<string, string> {
  const choices = valueAt(data, ['choices'])
  const choice: unknown = Array.isArray(choices) ? choices[0] : undefined
  const content = valueAt(choice, ['message', 'content'])
  if (status === 200 && typeof content === 'string' && valueAt(choice, ['finish_reason']) !== 'error')
    return ok(content)
  const said = [valueAt(data, ['error', 'message']), content, body].find((each) => typeof each === 'string' && each)
  return err(String(said ?? 'none given'))
}
