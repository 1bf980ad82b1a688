// Any line of an agent's log can quote a message, a tool's output or a model's answer, and no pattern finds them all.
// So no sentence of a log is kept: only its levels, places in the agent's own code, and words from the lists below.
import { unique } from '../../../../reconcilers/model/values.ts'

const words = (text: string): string[] => text.trim().split(/\s+/)

const FAULTS = [
  ...words(`APIConnectionError APIError APITimeoutError AssertionError AttributeError AuthenticationError BadRequestError
    CancelledError ConnectError ConnectionError DatabaseError FileNotFoundError ImportError InternalServerError InvalidToken
    JSONDecodeError KeyError MemoryError ModuleNotFoundError NetworkError NotFoundError OSError OperationalError
    PermissionDeniedError PermissionError ProxyError RangeError RateLimitError ReferenceError RuntimeError SSLError
    SlackApiError SyntaxError TimeoutError Traceback TypeError UnicodeDecodeError ValueError
    EACCES EADDRINUSE EAI_AGAIN ECONNREFUSED ECONNRESET EMFILE ENOENT ENOMEM ENOSPC ENOTFOUND EPERM EPIPE EROFS ETIMEDOUT
    ERR_MODULE_NOT_FOUND SIGINT SIGKILL SIGTERM SIGUSR1 CERTIFICATE_VERIFY_FAILED
    credential_endpoint_mismatch credential_placement_mismatch credential_unavailable policy_denied upstream_unreachable
    context_length_exceeded insufficient_quota invalid_api_key invalid_auth token_revoked`),
  ...[
    'API call failed',
    'Address already in use',
    'Connection refused',
    'Name or service not known',
    'No module named',
  ],
  ...['No space left on device', 'Permission denied', 'Read-only file system', 'database is locked', 'is listening'],
  ...['database disk image is malformed', 'not installed', 'out of memory', 'returned error', 'timed out'],
]
const FAULT = new RegExp(`\\b(?:${FAULTS.join('|')}|(?:HTTP|Error code:) [45]\\d\\d)\\b`, 'g')
const HEAD =
  /^(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d)?\S{0,12}? ?\b(DEBUG|INFO|WARNING|WARN|ERROR|CRITICAL|FATAL)\b(?: ([a-z_.]{1,60}):)?/
const FRAME = /^ {2}File "[^"]*\/site-packages\/(([a-z_]+)[a-z_/]{0,80}\.py)", line (\d{1,6}), in /

const WITHHELD = '[text withheld]'

/** `modules` are the agent's own, and its libraries'. */
export function outlineOf(lines: string[], modules: string[]): string[] {
  const outlines = lines.map((line) => {
    const [, file, root = '', number] = FRAME.exec(line) ?? []
    if (modules.includes(root)) return `at ${file}:${number}`
    const [, time, level, logger = ''] = HEAD.exec(line) ?? []
    const source = modules.includes(logger.split('.')[0] ?? '') && logger
    const absent = modules.find(
      (module) => line.includes(`No module named '${module}'`) || line.includes(` ${module} not installed`),
    )
    return [time, level, source, ...unique(line.match(FAULT) ?? []), absent, WITHHELD].filter(Boolean).join(' ')
  })

  const runs: { text: string; count: number }[] = []
  for (const text of outlines) {
    const last = runs.at(-1)
    if (last?.text === text) last.count++
    else runs.push({ text, count: 1 })
  }
  return runs.map(({ text, count }) => (count > 1 ? `${text} (${count} lines)` : text))
}
