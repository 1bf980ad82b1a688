// The providers and channels that Hermes 1.0 moved into plugins, which it downloads from GitHub. A sandbox cannot.
import type { ConfigEntry, RemovedFeature } from '../../shared/definition.ts'

const findEntry = (config: ConfigEntry[], key: RegExp, accepts: (value: unknown) => boolean): string | undefined =>
  config.find(({ path, value }) => key.test(path.join('.')) && accepts(value))?.path.join('.')

function defineFeature(
  title: string,
  plugin: string,
  variables: string[],
  findUse: RemovedFeature['findUse'],
): RemovedFeature {
  const hasPlugin = (config: ConfigEntry[]): unknown =>
    findEntry(config, /^plugins\.enabled$/, (names) => Array.isArray(names) && names.includes(plugin))
  return {
    title,
    variables,
    findUse: (config, present) => (hasPlugin(config) ? undefined : findUse(config, present)),
    remedy: `To keep ${title}, put Hermes's plugin "${plugin}" in the home's plugins directory, and list it in plugins.enabled.`,
  }
}

function defineProvider(title: string, plugin: string, ids: string[]): RemovedFeature {
  const isId = (value: unknown): boolean => ids.includes(String(value).toLowerCase())
  const hasId = (value: unknown): boolean =>
    Array.isArray(value) && value.some((entry) => isId((Object(entry) as { provider?: unknown }).provider))
  return defineFeature(
    `the provider ${title}`,
    plugin,
    [],
    (config) =>
      findEntry(config, /^(model|fallback_model|delegation|auxiliary\.[^.]+)\.provider$/, isId) ??
      findEntry(config, /^fallback_(providers|model)$/, hasId),
  )
}

/** Hermes enables a platform by its configuration, or by `variable` unless the configuration disables it. */
function defineChannel(title: string, platform: string, variable: string, plugin = platform): RemovedFeature {
  const key = new RegExp(`^((gateway\\.)?platforms\\.)?${platform}\\.enabled$`)
  return defineFeature(`the channel ${title}`, plugin, [variable], (config, variables) => {
    if (findEntry(config, key, (value) => value === false)) return undefined
    return findEntry(config, key, Boolean) ?? variables.find((name) => name === variable)
  })
}

export const removedFeatures: RemovedFeature[] = [
  defineProvider('Gemini', 'google', ['gemini', 'google', 'google-gemini', 'google-ai-studio']),
  defineProvider('GitHub Copilot', 'github-copilot', [
    ...['copilot', 'github-copilot', 'github-models', 'github-model', 'github'],
    ...['copilot-acp', 'github-copilot-acp', 'copilot-acp-agent'],
  ]),
  defineChannel('DingTalk', 'dingtalk', 'DINGTALK_CLIENT_ID'),
  defineChannel('Feishu', 'feishu', 'FEISHU_APP_ID'),
  defineChannel('Home Assistant', 'homeassistant', 'HASS_TOKEN'),
  defineChannel('QQ', 'qqbot', 'QQ_APP_ID'),
  defineChannel('WeCom', 'wecom', 'WECOM_BOT_ID'),
  defineChannel('WeCom callback', 'wecom_callback', 'WECOM_CALLBACK_CORP_ID', 'wecom'),
  defineChannel('Weixin', 'weixin', 'WEIXIN_ACCOUNT_ID'),
  defineChannel('Yuanbao', 'yuanbao', 'YUANBAO_APP_ID'),
]
