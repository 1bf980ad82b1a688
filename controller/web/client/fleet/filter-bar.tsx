import { Search, X } from 'lucide-preact'
import type { VNode } from 'preact'
import { useEffect, useRef } from 'preact/hooks'
import type { Row } from '../../../operations/overview/documents.ts'
import { labelsOf } from '../parts/small.tsx'
import { STATES } from '../parts/state.tsx'
import { ATTENTION, type Filter, hasState } from './filter.ts'

interface Props {
  /** Those that the labels and the text leave. */
  rows: Row[]
  filter: Filter
  set(change: Partial<Filter>): void
}

export function FilterBar({ rows, filter, set }: Props): VNode {
  const search = useRef<HTMLInputElement>(null)
  useEffect(() => {
    const onKey = (event: KeyboardEvent): void => {
      if (event.key !== '/' || event.target === search.current) return
      event.preventDefault()
      search.current?.focus()
    }
    addEventListener('keydown', onKey)
    return () => removeEventListener('keydown', onKey)
  }, [])
  const choices = [
    { state: '', title: 'All', tone: '' },
    { state: ATTENTION, title: 'Needs attention', tone: 'warn' },
    ...Object.entries(STATES).map(([state, { tone }]) => ({ state, title: state, tone })),
  ]
    .map((each) => ({ ...each, count: rows.filter((row) => hasState(row, each.state)).length }))
    .filter(({ state, count }) => count > 0 || ['', filter.state].includes(state))
  const labels = [...new Set(rows.flatMap((row) => labelsOf(row.labels)))].filter(
    (each) => !filter.labels.includes(each),
  )
  const addLabel = (select: HTMLSelectElement): void => {
    set({ labels: [...filter.labels, select.value] })
    select.value = ''
  }

  return (
    <div class="filters" role="search">
      <div class="segments" role="group" aria-label="Filter by state">
        {choices.map(({ state, title, tone, count }) => (
          <button key={state} aria-pressed={filter.state === state} onClick={() => set({ state })}>
            {tone && <span class={`dot ${tone}`} />}
            {title} <b>{count.toLocaleString('en')}</b>
          </button>
        ))}
      </div>
      {filter.labels.map((label) => (
        <button
          key={label}
          class="chip chosen"
          aria-label={`Remove the filter ${label}`}
          onClick={() => set({ labels: filter.labels.filter((each) => each !== label) })}
        >
          {label} <X />
        </button>
      ))}
      <select aria-label="Filter by label" onChange={({ currentTarget }) => addLabel(currentTarget)}>
        <option value="">Label…</option>
        {labels.sort().map((label) => (
          <option key={label} value={label}>
            {label}
          </option>
        ))}
      </select>
      <label class="search">
        <Search />
        <input
          ref={search}
          type="search"
          aria-label="Search"
          placeholder="Search"
          value={filter.text}
          onInput={({ currentTarget }) => set({ text: currentTarget.value })}
        />
        <kbd>/</kbd>
      </label>
    </div>
  )
}
