import { render } from 'preact'
import { App } from './app.tsx'
import { takeTokenFromUrl } from './data/token.ts'

takeTokenFromUrl()
addEventListener('hashchange', () => takeTokenFromUrl() && location.reload())
render(<App />, document.body)
