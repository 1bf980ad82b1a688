import { Check, Copy, OctagonAlert, TriangleAlert } from 'lucide-preact'
import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { Fault } from '../../../operations/overview/documents.ts'
import { pause } from '../data/requests.ts'
import { sentence } from './words.ts'

export function Command({ text }: { text: string }): VNode {
  const [isCopied, setCopied] = useState(false)
  const copy = async (): Promise<void> => {
    await navigator.clipboard.writeText(text)
    setCopied(true)
    await pause(1500)
    setCopied(false)
  }
  return (
    <span class="command">
      <code>{text}</code>
      {isSecureContext && (
        <button class="icon" aria-label={isCopied ? 'Copied' : `Copy: ${text}`} onClick={copy}>
          {isCopied ? <Check /> : <Copy />}
        </button>
      )}
    </span>
  )
}

export function Faults({ faults }: { faults: Fault[] }): VNode | null {
  if (faults.length === 0) return null
  return (
    <ul class="faults" aria-label="Faults">
      {faults.map(({ severity, title, message, next, command }) => (
        <li key={title + message} class={`fault ${severity === 'error' ? 'bad' : 'warn'}`}>
          {severity === 'error' ? <OctagonAlert /> : <TriangleAlert />}
          <div>
            <strong>{title}</strong>
            <p>{sentence(message)}</p>
            {next && <p class="faint">{next}</p>}
          </div>
          {command && <Command text={command} />}
        </li>
      ))}
    </ul>
  )
}
