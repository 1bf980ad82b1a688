// The small pieces that every view is made of.
import { GitCommitHorizontal, type LucideIcon } from 'lucide-preact'
import type { ComponentChildren, VNode } from 'preact'
import { Link } from 'wouter-preact'
import { useNow } from '../data/clock.ts'
import { duration, fullTime } from './words.ts'

export function Age({ at, otherwise = 'none' }: { at?: number; otherwise?: string }): VNode {
  const now = useNow()
  if (at === undefined) return <span class="faint">{otherwise}</span>
  return (
    <time dateTime={new Date(at).toISOString()} title={fullTime(at)}>
      {duration(now - at)} ago
    </time>
  )
}

export const Commit = ({ id }: { id: string }): VNode => (
  <code class="commit" title={id}>
    <GitCommitHorizontal />
    {id.replace(/(?<=^[0-9a-f]{8})[0-9a-f]+/, '')}
  </code>
)

export const labelsOf = (labels: Record<string, string>): string[] =>
  Object.entries(labels).map(([key, value]) => `${key}=${value}`)

/** Each leads to the sandboxes that have it. */
export const Labels = ({ labels }: { labels: Record<string, string> }): VNode => (
  <ul class="labels" aria-label="Labels">
    {labelsOf(labels).map((label) => (
      <li key={label}>
        <Link class="chip" href={`/?${new URLSearchParams({ label })}`}>
          {label}
        </Link>
      </li>
    ))}
  </ul>
)

interface PanelProps {
  title: string
  aside?: ComponentChildren
  children: ComponentChildren
}

export const Panel = ({ title, aside, children }: PanelProps): VNode => (
  <section class="panel" aria-label={title}>
    <header>
      <h2>{title}</h2>
      {aside && <div class="aside">{aside}</div>}
    </header>
    {children}
  </section>
)

interface EmptyProps {
  Icon: LucideIcon
  title: string
  children?: ComponentChildren
}

export const Empty = ({ Icon, title, children }: EmptyProps): VNode => (
  <div class="empty">
    <Icon />
    <strong>{title}</strong>
    {children}
  </div>
)

/** In place of data that has not come. */
export const Awaited = ({ error }: { error?: string }): VNode => (
  <p class={error ? 'awaited bad' : 'awaited'} role="status">
    {error ?? 'Loading…'}
  </p>
)
