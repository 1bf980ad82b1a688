import { WebSocketServer } from 'ws'

export const SLACK_HOSTS = ['slack.com', 'files.slack.com', 'hooks.slack.com', 'wss-primary.slack.com']
export const TICKET = 'socket-mode-ticket-31337'

const IDS = { team_id: 'T1', api_app_id: 'A1' }
const POSTS = /^chat\.(postMessage|postEphemeral|update|startStream|appendStream|stopStream)$/

/** The channel of direct messages between the bot and a user. */
export const directChannel = (user) => `D${user.slice(1)}`

/**
 * A Slack workspace with one Socket Mode app: the Web API, the socket, uploads and response URLs.
 * `answer` handles a request to any of Slack's hosts, and `upgrade` takes a WebSocket.
 */
export function slackWorkspace({ botToken, appToken }) {
  const sockets = new WebSocketServer({ noServer: true })
  const sent = []
  const files = []
  const responses = []
  const unacknowledged = new Map()
  let count = 0
  const timestamp = () => `${Math.floor(Date.now() / 1000)}.${String(++count).padStart(6, '0')}`

  const methods = {
    'auth.test': () => ({ ...IDS, team: 'T', user: 'bot', user_id: 'U0', bot_id: 'B0' }),
    'apps.connections.open': () => ({ url: `wss://wss-primary.slack.com/link/?ticket=${TICKET}` }),
    'users.info': ({ user }) => ({ user: { id: user, name: user, is_bot: false, profile: { display_name: user } } }),
    'conversations.info': ({ channel }) => ({ channel: { id: channel, is_im: true, user: `U${channel.slice(1)}` } }),
    'conversations.open': ({ users }) => ({ channel: { id: directChannel(users) } }),
    'files.getUploadURLExternal'({ filename }) {
      const id = `F${files.length}`
      files.push({ id, name: filename })
      return { file_id: id, upload_url: `https://files.slack.com/upload/v1/${id}` }
    },
    'files.completeUploadExternal'({ files: listed, channel_id }) {
      const ids = JSON.parse(listed).map(({ id }) => id)
      for (const file of files) if (ids.includes(file.id)) file.channel = channel_id
      return { files: ids.map((id) => ({ id })) }
    },
  }

  function call(method, parameters, authorization) {
    const token = method === 'apps.connections.open' ? appToken : botToken
    // Some SDKs send the token in the body too, and Slack then goes by that one.
    const given = parameters.token ?? authorization?.replace(/^Bearer /, '')
    if (given !== token) return { ok: false, error: 'invalid_auth' }
    if (!POSTS.test(method))
      return { ok: true, channels: [], messages: [], members: [], ...methods[method]?.(parameters) }
    const { channel, text, markdown_text, chunks, ts = timestamp() } = parameters
    sent.push({ channel, text: text ?? markdown_text ?? JSON.stringify(chunks ?? '') })
    return { ok: true, channel, ts, message: { ts, text } }
  }

  function answer({ url, headers, body }) {
    const { hostname, pathname, searchParams } = new URL(url, `https://${headers.host}`)
    if (hostname === 'files.slack.com') {
      const file = files.find(({ id }) => pathname === `/upload/v1/${id}`)
      if (file) file.content = body
      return [file ? 200 : 404, {}]
    }
    const json = headers['content-type']?.includes('json')
    const parameters = json ? JSON.parse(body || '{}') : Object.fromEntries(new URLSearchParams(body))
    if (hostname === 'hooks.slack.com') {
      responses.push({ url: `https://${hostname}${pathname}`, ...parameters })
      return [200, { ok: true }]
    }
    const method = pathname.replace('/api/', '')
    return [200, call(method, { ...Object.fromEntries(searchParams), ...parameters }, headers.authorization)]
  }

  function upgrade(request, connection, head) {
    if (!request.url.includes(`ticket=${TICKET}`)) return void connection.end('HTTP/1.1 401 Unauthorized\r\n\r\n')
    sockets.handleUpgrade(request, connection, head, (socket) => {
      socket.on('error', () => socket.terminate())
      socket.on('message', (data) => unacknowledged.delete(JSON.parse(data).envelope_id))
      socket.send(JSON.stringify({ type: 'hello', num_connections: 1, connection_info: { app_id: IDS.api_app_id } }))
      for (const envelope of unacknowledged.values()) socket.send(envelope)
    })
  }

  /** An envelope is sent again on each new connection, until the app acknowledges it. */
  function deliver(type, payload) {
    const envelope_id = `envelope-${++count}`
    const envelope = JSON.stringify({ envelope_id, type, payload: { ...IDS, ...payload } })
    unacknowledged.set(envelope_id, envelope)
    Array.from(sockets.clients).at(-1)?.send(envelope)
  }

  return {
    answer,
    upgrade,
    sent,
    files,
    responses,
    unacknowledged,
    connections: () => sockets.clients.size,
    disconnect: () => sockets.clients.forEach((socket) => socket.terminate()),
    say(user, text) {
      const ts = timestamp()
      const event = { type: 'message', channel: directChannel(user), channel_type: 'im', user, text, ts, event_ts: ts }
      deliver('events_api', { type: 'event_callback', event_id: `Ev${count}`, event })
    },
    /** Sends a slash command, and gives the address at which its reply is due. */
    command(user, command) {
      const response_url = `https://hooks.slack.com/commands/T1/${++count}/reply`
      const from = { user_id: user, channel_id: directChannel(user), trigger_id: `${count}` }
      deliver('slash_commands', { command, text: '', response_url, ...from })
      return response_url
    },
  }
}
