// The filters live in the URL, so that a filtered view can be shared or left on a screen.
import { useSearchParams } from 'wouter-preact'
import type { Row } from '../../../operations/overview/documents.ts'
import { labelsOf } from '../parts/small.tsx'
import { needsAttention } from '../parts/state.tsx'

export const ATTENTION = 'attention'

export interface Filter {
  /** A state, or ATTENTION. */
  state: string
  labels: string[]
  text: string
}

export const NO_FILTER: Filter = { state: '', labels: [], text: '' }

export function useFilter(): [Filter, (change: Partial<Filter>) => void] {
  const [params, setParams] = useSearchParams()
  const filter = { state: params.get('state') ?? '', labels: params.getAll('label'), text: params.get('q') ?? '' }
  const set = (change: Partial<Filter>): void => {
    const { state, labels, text } = { ...filter, ...change }
    const pairs = [['state', state], ...labels.map((label) => ['label', label]), ['q', text]]
    // A letter that is typed is no step in the browser's history.
    setParams(new URLSearchParams(pairs.filter(([, value]) => value)), { replace: text !== filter.text })
  }
  return [filter, set]
}

export const hasState = (row: Row, state: string): boolean =>
  state === ATTENTION ? needsAttention(row) : !state || row.state === state

export function isNamedBy(row: Row, { labels, text }: Filter): boolean {
  const own = labelsOf(row.labels)
  const words = [row.name, row.agent, ...own].join(' ').toLowerCase()
  return labels.every((label) => own.includes(label)) && words.includes(text.trim().toLowerCase())
}
