import { situations } from './situation.ts'

const PLAIN = { inference: { baseUrl: 'https://m.test/v1', model: 'm', apiKey: { fromEnv: 'KEY_A' } } }
const CLAUDE = {
  inference: { provider: 'anthropic', model: 'big', apiKey: { fromEnv: 'KEY_A' }, fallback: [{ model: 'small' }] },
}
const SMALL = { inference: { provider: 'ollama', model: 'tiny', contextLength: 8192 } }
const search = (provider) => ({ webSearch: { provider, apiKey: { fromEnv: 'KEY_B' } } })
const claw = (spec) => ({ agent: 'openclaw', ...spec })

situations('models', {
  'Hermes goes from a plain URL to Anthropic': { was: PLAIN, spec: CLAUDE },
  'from there to a small model at Ollama': { was: CLAUDE, spec: SMALL },
  'and back to the plain URL': { was: SMALL, spec: PLAIN },
  'it gets search in place': { spec: search('tavily') },
  'OpenClaw goes from Anthropic to a plain URL': { was: claw(CLAUDE), spec: claw(PLAIN) },
  "it gets Brave's search in place": { was: claw({}), spec: claw(search('brave')) },
  "and Exa's with a new image": { was: claw({}), spec: claw(search('exa')) },
})
