import type { VNode } from 'preact'
import { useCallback, useLayoutEffect, useRef, useState } from 'preact/hooks'
import { Link, useSearchParams } from 'wouter-preact'
import type { LogUpdate } from '../../../operations/overview/documents.ts'
import { useWhileVisible } from '../data/hooks.ts'
import { follow, messageOf } from '../data/requests.ts'
import { Panel } from '../parts/small.tsx'
import { sandboxPath } from '../parts/words.ts'

const MAX_CHARACTERS = 300_000

const lastOf = (text: string): string =>
  text.length > MAX_CHARACTERS ? text.slice(-MAX_CHARACTERS).replace(/^.*\n/, '') : text

function useLog(name: string, process: string): LogUpdate {
  const [log, setLog] = useState<LogUpdate>({})
  useWhileVisible(
    useCallback(
      (signal) =>
        follow<LogUpdate>(`sandboxes/${name}/logs?${new URLSearchParams({ process })}`, signal, {
          heard: ({ text = '', error }, isFirst) =>
            setLog((old) => (error ? { ...old, error } : { text: lastOf((isFirst ? '' : old.text) + text) })),
          ended: (why) => why && setLog((old) => ({ ...old, error: messageOf(why) })),
        }),
      [name, process],
    ),
  )
  return log
}

/** It follows the end, unless the reader has scrolled up. */
function Output({ name, process }: { name: string; process: string }): VNode {
  const { text, error } = useLog(name, process)
  const pane = useRef<HTMLPreElement>(null)
  const isAtEnd = useRef(true)
  useLayoutEffect(() => {
    if (isAtEnd.current) pane.current?.scrollTo(0, pane.current.scrollHeight)
  }, [text])
  const scrolled = ({ scrollHeight, scrollTop, clientHeight }: HTMLElement): void => {
    isAtEnd.current = scrollHeight - scrollTop - clientHeight < 24
  }
  return (
    <>
      {error && (
        <p class="error bad" role="status">
          {error}
        </p>
      )}
      <pre
        class="log"
        role="log"
        aria-live="off"
        tabIndex={0}
        ref={pane}
        onScroll={(event) => scrolled(event.currentTarget)}
      >
        {text === '' ? 'The log is empty.' : (text ?? (error ? '' : 'Loading…'))}
      </pre>
    </>
  )
}

export function Logs({ name, processes }: { name: string; processes: string[] }): VNode {
  const process = useSearchParams()[0].get('process') ?? 'api'
  const choice = processes.length > 1 && (
    <nav class="segments" aria-label="Process">
      {processes.map((each) => (
        <Link key={each} href={`${sandboxPath(name)}/logs?process=${each}`} aria-current={each === process && 'page'}>
          {each}
        </Link>
      ))}
    </nav>
  )
  return (
    <Panel title="Live log" aside={choice}>
      <Output key={process} name={name} process={process} />
    </Panel>
  )
}
