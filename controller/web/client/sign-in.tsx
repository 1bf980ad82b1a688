import { KeyRound } from 'lucide-preact'
import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import { storedToken, storeToken } from './data/token.ts'
import { Empty } from './parts/small.tsx'

export function SignIn(): VNode {
  const [token, setToken] = useState('')
  const submit = (event: SubmitEvent): void => {
    event.preventDefault()
    storeToken(token)
    location.reload()
  }
  return (
    <form class="panel sign-in" onSubmit={submit}>
      <Empty Icon={KeyRound} title="This page needs a token">
        <p>
          It is the value of <code>SANDKEEPER_UI_TOKEN</code> on the host.
        </p>
        <input
          type="password"
          aria-label="Token"
          autocomplete="current-password"
          required
          autofocus
          onInput={({ currentTarget }) => setToken(currentTarget.value)}
        />
        {storedToken() && (
          <p class="error bad" role="alert">
            The server refused that token.
          </p>
        )}
        <button class="primary">Sign in</button>
      </Empty>
    </form>
  )
}
