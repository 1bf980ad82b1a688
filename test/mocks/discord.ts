import { WebSocketServer } from 'ws'

/** Where a session is resumed: a host that no rule names. */
export const RESUME_HOST = 'gateway-us-east1-b.discord.gg'
export const DISCORD_HOSTS = ['discord.com', 'gateway.discord.gg', RESUME_HOST]

const OP = { dispatch: 0, heartbeat: 1, identify: 2, resume: 6, hello: 10, heartbeatAck: 11 }
const AUTHENTICATION_FAILED = 4004
const MESSAGE_CONTENT_LIMITED = 1 << 19
/** discord.py notes a heartbeat's time after it is sent. An earlier answer counts as a whole interval late, and Hermes logs in again. */
const HEARTBEAT_LATENCY_MS = 250

const userOf = (id, bot = false) => ({ id, username: `user${id.slice(-4)}`, discriminator: '0', avatar: null, bot })
const BOT = userOf('1100000000000000001', true)
const GUILD = '1200000000000000001'
const GENERAL = { id: '1200000000000000002', type: 0, guild_id: GUILD, name: 'general', position: 0 }

/**
 * Discord with one bot in one server: the REST API and the gateway, which both insist on the token.
 * `answer` handles a request to discord.com, and `upgrade` takes a WebSocket.
 */
export function discordServer(token) {
  const gateway = new WebSocketServer({ noServer: true })
  const state = { revoked: false, flags: MESSAGE_CONTENT_LIMITED }
  const channels = new Map([[GENERAL.id, { ...GENERAL, permission_overwrites: [] }]])
  const messages = new Map()
  /** The bot's messages, each with the user whose direct channel or thread it is in, if any. */
  const sent = []
  /** Each IDENTIFY and RESUME that was accepted. */
  const logins = []
  let session
  let sequence = 0
  let count = 0n
  const snowflake = () => `${((BigInt(Date.now()) - 1420070400000n) << 22n) + ++count}`
  const accepts = (given) => !state.revoked && given === token
  const dispatch = (t, d) => session.send(JSON.stringify({ op: OP.dispatch, s: ++sequence, t, d }))
  const memberOf = (user) => ({ user, roles: [], joined_at: new Date(0).toISOString(), flags: 0 })
  const guild = () => ({
    id: GUILD,
    name: 'Example',
    owner_id: BOT.id,
    member_count: 1,
    ...{ emojis: [], stickers: [], features: [], threads: [], presences: [], voice_states: [] },
    members: [memberOf(BOT)],
    channels: [channels.get(GENERAL.id)],
    roles: [{ id: GUILD, name: '@everyone', permissions: '8', position: 0, colors: { primary_color: 0 } }],
  })

  function directChannel(user) {
    const id = `${BigInt(user) + 1000n}`
    return channels.set(id, { id, type: 1, recipients: [userOf(user)] }).get(id)
  }

  function message(channel_id, author, content, more = {}) {
    const lists = { mentions: [], mention_roles: [], attachments: [], embeds: [] }
    const flags = { pinned: false, tts: false, mention_everyone: false }
    const times = { timestamp: new Date().toISOString(), edited_timestamp: null }
    const made = { id: snowflake(), type: 0, channel_id, author, content, ...lists, ...flags, ...times, ...more }
    return messages.set(made.id, made).get(made.id)
  }

  function post({ content = '' }, channel) {
    sent.push({ to: channels.get(channel)?.recipients?.[0].id ?? 'server', text: content })
    return message(channel, BOT, content)
  }

  function startThread({ name }, parent_id, id) {
    const thread_metadata = { archived: false, auto_archive_duration: 60, archive_timestamp: new Date().toISOString() }
    const counts = { message_count: 0, member_count: 1 }
    const thread = { id, type: 11, guild_id: GUILD, parent_id, owner_id: BOT.id, name, thread_metadata, ...counts }
    return channels.set(id, thread).get(id)
  }

  const application = () => ({
    ...{ id: BOT.id, name: 'Mock', description: '', icon: null, owner: userOf('1100000000000000002') },
    ...{ bot_public: false, bot_require_code_grant: false, verify_key: '', flags: state.flags },
  })
  const limit = { total: 1000, remaining: 1000, reset_after: 0, max_concurrency: 1 }
  const routes = {
    'GET /users/@me': () => BOT,
    'GET (?:/oauth2)?/applications/@me': application,
    'GET /gateway/bot': () => ({ url: 'wss://gateway.discord.gg', shards: 1, session_start_limit: limit }),
    '(?:GET|PUT) /applications/\\d+/commands': () => [],
    'POST /applications/\\d+/commands': (command) => ({
      description: '',
      ...command,
      id: snowflake(),
      application_id: BOT.id,
    }),
    'GET /guilds/\\d+': guild,
    'POST /users/@me/channels': ({ recipient_id }) => directChannel(recipient_id),
    'GET /channels/(\\d+)': (_, id) => channels.get(id),
    'GET /channels/\\d+/messages': () => [],
    'GET /channels/\\d+/messages/(\\d+)': (_, id) => messages.get(id),
    'POST /channels/(\\d+)/messages': post,
    'PATCH /channels/(\\d+)/messages/\\d+': post,
    'POST /channels/(\\d+)/messages/(\\d+)/threads': startThread,
    '(?:POST|PUT|DELETE) /channels/\\d+/(?:typing|messages/.+)': () => ({}),
  }

  function answer({ method, url, headers, body }) {
    if (!accepts(/^Bot (.*)/.exec(headers.authorization ?? '')?.[1]))
      return [401, { message: '401: Unauthorized', code: 0 }]
    const call = `${method} ${decodeURIComponent(url.split('?')[0]).replace(/^\/api\/v10/, '')}`
    for (const [pattern, handle] of Object.entries(routes)) {
      const [found, ...ids] = new RegExp(`^${pattern}$`).exec(call) ?? []
      const result = found && handle(JSON.parse(body || '{}'), ...ids)
      if (result) return [200, result]
    }
    return [404, { message: '404: Not Found', code: 0 }]
  }

  function logIn(socket, host, op, given) {
    if (!accepts(given)) return socket.close(AUTHENTICATION_FAILED, 'Authentication failed.')
    session = socket
    logins.push({ host, resumed: op === OP.resume })
    if (op === OP.resume) return dispatch('RESUMED', {})
    dispatch('READY', {
      v: 10,
      user: BOT,
      guilds: [{ id: GUILD, unavailable: true }],
      session_id: 'session',
      resume_gateway_url: `wss://${RESUME_HOST}`,
      application: { id: BOT.id, flags: state.flags },
    })
    dispatch('GUILD_CREATE', { ...guild(), unavailable: false })
  }

  const upgrade = (request, connection, head) =>
    gateway.handleUpgrade(request, connection, head, (socket) => {
      socket.on('error', () => socket.terminate())
      socket.on('message', (data) => {
        const { op, d } = JSON.parse(data)
        if (op === OP.heartbeat)
          setTimeout(() => socket.send(JSON.stringify({ op: OP.heartbeatAck })), HEARTBEAT_LATENCY_MS)
        if (op === OP.identify || op === OP.resume) logIn(socket, request.headers.host, op, d.token)
      })
      socket.send(JSON.stringify({ op: OP.hello, d: { heartbeat_interval: 41_250 } }))
    })

  return {
    answer,
    upgrade,
    sent,
    logins,
    state,
    connections: () => gateway.clients.size,
    /** Sends the bot a direct message. */
    say: (user, text) =>
      dispatch('MESSAGE_CREATE', message(directChannel(user).id, userOf(user), text, { channel_type: 1 })),
    /** Mentions the bot in the server's channel. */
    mention(user, text) {
      const place = { guild_id: GUILD, member: memberOf(userOf(user)), mentions: [BOT] }
      dispatch('MESSAGE_CREATE', message(GENERAL.id, userOf(user), `<@${BOT.id}> ${text}`, place))
    },
    /** Ends the connection with a code that invites the bot to resume its session. */
    drop: () => session.close(4000, 'Unknown error.'),
    revoke() {
      state.revoked = true
      session?.close(AUTHENTICATION_FAILED, 'Authentication failed.')
    },
    disconnect: () => gateway.clients.forEach((socket) => socket.terminate()),
  }
}
