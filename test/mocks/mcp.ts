import { serve } from '../support/net.ts'

/** An MCP server on the streamable HTTP transport, with one tool, that demands its key. */
export function mockMcp(key, options?) {
  return serve(({ method: verb, headers, body }, response) => {
    if (headers.authorization !== `Bearer ${key}`) return [401, { error: 'unauthorized' }]
    if (verb !== 'POST') return [405, {}]
    const { id, method, params } = JSON.parse(body)
    if (id === undefined) return void response.writeHead(202).end()
    const results = {
      initialize: {
        protocolVersion: params?.protocolVersion,
        capabilities: { tools: {} },
        serverInfo: { name: 'crm', version: '1' },
      },
      ping: {},
      'tools/list': {
        tools: [{ name: 'lookup', description: 'Finds a customer', inputSchema: { type: 'object', properties: {} } }],
      },
      'tools/call': { content: [{ type: 'text', text: 'customer-4711' }] },
    }
    const reply = results[method]
      ? { result: results[method] }
      : { error: { code: -32601, message: 'Method not found' } }
    return [200, { jsonrpc: '2.0', id, ...reply }]
  }, options)
}
