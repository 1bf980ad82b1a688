// The files in which Hermes keeps credentials. Its own list is PROFILE_CREDENTIAL_PATHS in hermes_cli/profiles.py.

/** Names that mean a credential file in any directory. */
const IN_ANY_DIRECTORY = `
  .env .op.env .anthropic_oauth.json auth/google_oauth.json google_token.json google_oauth_pending.json
  google_chat_user_* slack_tokens.json webhook_subscriptions.json shared/nous_auth.json cache/bws_cache*.json
  cache/op_cache.json mcp-tokens whatsapp/session weixin/accounts .local/state/hermes`

/** Names that a skill or a project may give to an ordinary file. */
const IN_A_HOME = `
  auth.json* credentials matrix/store platforms/matrix/store .copilot_jwt.json .proxy_token.* proxy_token
  bws_cache*.json op_cache.json photon-sidecar.json runtime/photon-sidecar.json google_client_secret.json
  gateway-connection*.json* teams_pipeline_store.json feishu_comment_pairing.json workspace/meetings/node_token.json
  backend_migration backend_migration.json bot-desktop browser-profile browser-profiles browser_profiles browser_auth
  chrome-debug npmrc`

/** Snapshots of 0.19.0 hold these, and their users rely on that: each can hold other data than credentials. */
const IN_A_LATER_HOME = `
  vault proxy webapp home pairing platforms/pairing state-snapshots honcho.json mem0.json .env.bak* .envrc
  .ssh .aws .gnupg .kube .docker .azure .codex .config/gh .config/gcloud`

/** A profile is a home of its own, and Hermes's own snapshots are copies of one. */
const HOMES = ['', '**/profiles/*/', '**/state-snapshots/*/']

const prefixAll = (prefixes: string[], names: string): string[] =>
  prefixes.flatMap((prefix) =>
    names
      .trim()
      .split(/\s+/)
      .map((name) => prefix + name),
  )

const common = [...prefixAll(['**/'], IN_ANY_DIRECTORY), ...prefixAll(HOMES, IN_A_HOME)]

export const credentialPatterns = {
  pypi: common,
  current: [...common, ...prefixAll(['', 'profiles/*/'], IN_A_LATER_HOME), 'profiles/*/backups'],
}
