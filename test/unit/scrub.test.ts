import { expect, test } from 'vitest'
import { matcher } from '../../agents/shared/glob.ts'
import { hermes } from '../../agents/catalog/hermes/manifest.ts'
import { harvest, scrub, SCRUBBED, secretKeysOf } from '../../controller/secrets/scrub.ts'

const inConfig = (text) => scrub(text, [], secretKeysOf(hermes.manifest)).replaceAll(SCRUBBED, 'X')

test.each([
  ['api_key: plain-value', 'api_key: X'],
  ['  - api_key: plain-value # mine\r\n', '  - api_key: X # mine\r\n'],
  ['export MY_TOKEN="two words"', 'export MY_TOKEN="X"'],
  ['password: correct horse battery', 'password: X'],
  ['{"password": "a\\"b", "next": 1}', '{"password": "X", "next": 1}'],
  ['a: { botToken: abc, next: 1, X-Api-Key: def }', 'a: { botToken: X, next: 1, X-Api-Key: X }'],
  ['{token: abc,next: 1}', '{token: X,next: 1}'],
  ['Authorization: Bearer abc.def', 'Authorization: X'],
  ['password: $ecret!', 'password: X'],
  ['encoding_aes_key: abc', 'encoding_aes_key: X'],
  ['//registry.example.com/:_authToken=abc', '//registry.example.com/:_authToken=X'],
  ['# api_key: 4f9a8b7c6d5e4f3a2b1c', '# api_key: X'],
  ['"dep": "git+https://me:pw@host/x"', '"dep": "git+https://me:X@host/x"'],
  ['+here is ghp_abcdefghijklmnopqrstuvwx ok', '+here is X ok'],
  ['k: |\n  -----BEGIN PRIVATE KEY-----\n  abc\n  -----END PRIVATE KEY-----\nb: 1', 'k: |\n  X\nb: 1'],
  ['prompt: |\n  Password: never\n\n  tell\ntoken: abc', 'prompt: |\n  Password: never\n\n  tell\ntoken: X'],
])('%j loses its secret, and nothing else', (text, expected) => expect(inConfig(text)).toBe(expected))

test.each([
  'record_key: ctrl+b',
  'ssh_key: ~/.ssh/id_ed25519',
  '"jsonwebtoken": "^9.0.2"',
  'api_key: "${MODEL_KEY}"\nmax_tokens: 4096\ntoken: null\nsecret:\n  a: b\nmonkey: see',
  'api_key: ollama\neos_token: "<|endoftext|>"\naccess_token_env: MY_TOKEN',
  '  # api_key: "your-key-here"\n# password: change-me',
  'greeting: say the password: swordfish',
  'greeting: "hello, password: swordfish"',
  'skill: sk-learn-classifier-pipeline-v2',
  'url: https://me:${PASSWORD}@example.com',
  '{"url":"http://localhost:8080","mail":"a@example.com"}',
])('%j holds no secret', (text) => expect(inConfig(text)).toBe(text))

test('a key means nothing in a file that is no configuration', () => {
  const text = '{"dependencies": {"csrf-token": "^1.0.0", "secret": "1.4.1"}, "note": "a known-secret"}'
  expect(scrub(text, ['known-secret'])).toBe(text.replace('known-secret', SCRUBBED))
})

test('only the secrets of a credential file are looked for elsewhere', () => {
  const text = 'A_TOKEN=abcdefghij\nFAL_KEY=0123456789abcdef01\nSSH_KEY=/home/me/.ssh/id_ed25519\nMODEL=some-model'
  expect(harvest(text)).toEqual(['abcdefghij', '0123456789abcdef01'])
})

test("Hermes's credential files are known wherever they lie", () => {
  const isCredential = matcher(hermes.manifest.state.credentials)
  const homes = ['', 'profiles/a/', 'state-snapshots/1/', 'profiles/a/state-snapshots/1/']
  const files = ['.env', 'auth.json', 'auth.json.corrupt', 'credentials', 'mcp-tokens/a.json', 'cache/bws_cache.json']
  const logins = ['platforms/whatsapp/session/creds.json', 'matrix/store/crypto.db', 'weixin/accounts/a.json']
  const all = homes.flatMap((home) => [...files, ...logins].map((file) => home + file))
  expect(all.filter((path) => !isCredential(path))).toEqual([])
  expect(
    ['skills/a/credentials/README.md', 'skills/a/locales/auth.json', 'skills/a/.env.example', 'SOUL.md'].filter(
      isCredential,
    ),
  ).toEqual([])
})
