// One call of the helper: what goes to `node` on stdin, and how its untrusted reply is read.
import { randomBytes } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { Type } from 'typebox'
import { err, ok, type Result } from 'neverthrow'
import { Replies, type GuestCall, type Reply, type Requests } from '../../agents/shared/protocol.ts'
import { problem, type Problem } from '../../reconcilers/model/problem.ts'
import { asset } from '../util/assets.ts'
import { memoize, type AsyncResult } from '../util/result.ts'
import type { Finished } from '../util/run.ts'
import { conform, parseJson } from '../util/format.ts'

export const GUEST_TIMEOUT_MS = 60_000

const bundle = memoize((file: string) => readFileSync(asset('dist', file), 'utf8'))
const Refused = Type.Object({ code: Type.String({ pattern: '^[a-z]+\\.[a-z-]+$' }), message: Type.String() })
const Answered = Type.Object({ value: Type.Unknown() })

export interface EncodedCall {
  operation: GuestCall
  json: string
}

export const encodeCall = <K extends GuestCall>(operation: K, request: Requests[K]): EncodedCall => ({
  operation,
  json: JSON.stringify({ operation, request }),
})

/** `operation` decides the shape that the reply must have. */
export function callGuest<K extends GuestCall>(
  operation: K,
  call: EncodedCall,
  node: (input: string) => AsyncResult<Finished>,
): AsyncResult<Reply<K>> {
  const { frame, input } = program(call)
  return node(input)
    .mapErr((why) => problem('exec.failed', `the sandbox did not answer: ${why.message}`, why.next))
    .andThen((finished) => readReply(operation, frame, finished))
}

export interface GuestStream {
  frame: string
  output: AsyncIterable<Buffer>
}

export function streamGuest(call: EncodedCall, node: (input: string) => AsyncIterable<Buffer>): GuestStream {
  const { frame, input } = program(call)
  return { frame, output: node(input) }
}

function program({ operation, json }: EncodedCall): { frame: string; input: string } {
  const frame = `--${randomBytes(12).toString('hex')}--`
  const preamble = JSON.stringify({ frame, base64: Buffer.from(json).toString('base64') })
  const helper = bundle(operation === 'inspect' ? 'inspect.cjs' : 'guest.cjs')
  return { frame, input: `const SANDKEEPER_CALL = ${preamble};\n${helper}` }
}

export function readReply<K extends GuestCall>(
  operation: K,
  frame: string,
  output: Finished,
): Result<Reply<K>, Problem> {
  const framed = output.stdout.split('\n').findLast((line) => line.startsWith(frame) && line.endsWith(frame))
  if (!framed) return err(silence(output))
  const garbled = (why: string): Problem => problem('exec.garbled', `the helper's reply is malformed: ${why}`)
  return parseJson(framed.slice(frame.length, -frame.length))
    .mapErr(garbled)
    .andThen((data) => {
      const refusal = conform(Refused, data)
      if (refusal.isOk()) return err(problem(refusal.value.code, refusal.value.message.slice(0, 500)))
      return conform(Answered, data)
        .andThen(({ value }) => conform(Replies[operation], value))
        .match(
          (value) => ok(value as Reply<K>),
          (why) => err(garbled(why)),
        )
    })
}

function silence({ exitCode, stderr }: Finished): Problem {
  if (exitCode === 127)
    return problem('exec.no-node', 'the image has no node on its PATH', 'Add Node 20 or later to the image.')
  // A login script can echo our input back, so nothing that looks like a piece of it is repeated.
  const said = stderr
    .replace(/[A-Za-z0-9+/=]{24,}/g, '...')
    .replace(/\s+/g, ' ')
    .trim()
    .slice(0, 300)
  return problem(
    'exec.failed',
    `the helper gave no reply (exit status ${exitCode}${said && `: ${said}`})`,
    "Check that exec works in this sandbox, and that the agent's ~/.profile does not read stdin or exit.",
  )
}
