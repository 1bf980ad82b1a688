// The token stays in this origin's storage. A cookie would also go to the host's other ports, which agents serve.
const KEY = 'sandkeeper.token'

export const storedToken = (): string | null => localStorage.getItem(KEY)
export const storeToken = (token: string): void => localStorage.setItem(KEY, token.trim())
export const forgetToken = (): void => localStorage.removeItem(KEY)

/** For a screen without a keyboard: `#token=...` is sent to no server, and is taken out of the address at once. */
export function takeTokenFromUrl(): boolean {
  const token = new URLSearchParams(location.hash.slice(1).replaceAll('+', '%2B')).get('token')
  if (!token) return false
  storeToken(token)
  history.replaceState(null, '', location.pathname + location.search)
  return true
}
