import { once } from 'node:events'
import { type AddressInfo, isIPv6 } from 'node:net'
import { ok, safeTry } from 'neverthrow'
import { isError, type Problem } from '../../../reconcilers/model/problem.ts'
import { JSON_VERSION, problemAsJson } from '../../operations/documents/problems.ts'
import { checkAccess, tokenIn } from '../../web/access.ts'
import { close, endpointOf, listen } from '../../web/listen.ts'
import { page } from '../../web/page.ts'
import { callerOf } from '../caller.ts'
import { renderProblems } from '../output/problems.ts'
import { jsonText, note, print } from '../output/terminal.ts'
import type { CommandResult, Handler } from '../verb.ts'

/** Beside the watcher's 9464. */
const PORT = '9465'

/** Prints the page's URL once it is served, and ends the process on SIGTERM or SIGINT. */
export const ui: Handler<{ listen?: string | true }> = (_args, options) =>
  safeTry<CommandResult, Problem>(async function* () {
    const endpoint = yield* endpointOf(typeof options.listen === 'string' ? options.listen : PORT)
    const access = { address: endpoint.address, token: tokenIn(process.env) }
    const problems = checkAccess(access)
    if (problems.some(isError)) return ok({ problems })

    const server = yield* listen(endpoint, [page(callerOf(options), access)], 'the web page is at /')
    const stopped = Promise.race(['SIGTERM', 'SIGINT'].map((signal) => once(process, signal)))
    const { address, port } = server.address() as AddressInfo
    const url = `http://${isIPv6(address) ? `[${address}]` : address}:${port}/`
    if (options.output === 'json')
      print(jsonText({ version: JSON_VERSION, url, problems: problems.map(problemAsJson) }))
    else {
      if (problems.length > 0) note(renderProblems(problems))
      print(url)
      note('Serving the web page. Press Ctrl-C to stop.')
    }
    await stopped
    close(server)
    // A probe may still be waiting, and nothing depends on it.
    return process.exit(0)
  })
