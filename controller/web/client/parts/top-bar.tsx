import { LogOut, Moon, Sun, SunMoon } from 'lucide-preact'
import type { VNode } from 'preact'
import { useLayoutEffect, useState } from 'preact/hooks'
import { Link, useLocation } from 'wouter-preact'
import type { Summary } from '../../../operations/overview/documents.ts'
import type { Connection } from '../data/fleet.ts'
import { forgetToken, storedToken } from '../data/token.ts'
import type { Tone } from './state.tsx'

const WATCHER: Record<Summary['watcher'], [Tone, string]> = {
  running: ['good', 'Watcher running'],
  'dry-run': ['warn', 'Watcher in dry run'],
  none: ['warn', 'No watcher'],
  unknown: ['bad', 'State unreadable'],
}

const THEME_KEY = 'sandkeeper.theme'
const THEMES = {
  system: { Icon: SunMoon, next: 'dark' },
  dark: { Icon: Moon, next: 'light' },
  light: { Icon: Sun, next: 'system' },
} as const

function ThemeSwitch(): VNode {
  const [theme, setTheme] = useState<keyof typeof THEMES>(
    () => Object.values(THEMES).find(({ next }) => next === localStorage.getItem(THEME_KEY))?.next ?? 'system',
  )
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme
    localStorage.setItem(THEME_KEY, theme)
  }, [theme])
  const { Icon, next } = THEMES[theme]
  return (
    <button class="icon" title={`Theme: ${theme}`} aria-label={`Theme: ${theme}`} onClick={() => setTheme(next)}>
      <Icon />
    </button>
  )
}

export function TopBar({ fleet, lostAt }: Connection): VNode {
  const [path] = useLocation()
  const [tone, status] = lostAt ? ['bad', 'Disconnected'] : fleet ? WATCHER[fleet.summary.watcher] : []
  return (
    <header class="top">
      <Link class="brand" href="/">
        <img src="/icon.svg" alt="" />
        sandkeeper
      </Link>
      <nav aria-label="Views">
        <Link href="/" aria-current={path === '/events' ? undefined : 'page'}>
          Fleet
        </Link>
        <Link href="/events" aria-current={path === '/events' ? 'page' : undefined}>
          Events
        </Link>
      </nav>
      <span class="host">{fleet?.summary.host}</span>
      {status && (
        <span class="presence" title={status}>
          <span class={`dot ${tone}`} />
          <span>{status}</span>
        </span>
      )}
      <ThemeSwitch />
      {fleet && storedToken() && (
        <button class="icon" title="Sign out" aria-label="Sign out" onClick={() => (forgetToken(), location.reload())}>
          <LogOut />
        </button>
      )}
    </header>
  )
}
