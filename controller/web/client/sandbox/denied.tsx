import { ShieldCheck } from 'lucide-preact'
import type { VNode } from 'preact'
import type { DenialsDocument } from '../../../operations/denials.ts'
import { usePolled } from '../data/hooks.ts'
import { Command } from '../parts/faults.tsx'
import { Awaited, Empty } from '../parts/small.tsx'

export function Denied({ name }: { name: string }): VNode {
  const { data, error } = usePolled<DenialsDocument>(`sandboxes/${name}/denied`, 10_000)
  if (!data || error) return <Awaited error={error} />
  if (data.denials.length === 0) return <Empty Icon={ShieldCheck} title="Nothing was refused" />
  return (
    <table>
      <thead>
        <tr>
          <th>Host</th>
          <th>Times</th>
          <th>By</th>
          <th>To allow it, add under network.allow</th>
        </tr>
      </thead>
      <tbody>
        {data.denials.map(({ count, host, port, binary, request, allow, preset }) => (
          <tr key={[host, port, binary, request].join()}>
            <th scope="row">{port === undefined ? host : `${host}:${port}`}</th>
            <td>{count}×</td>
            <td>
              <code>{binary ?? request}</code>
            </td>
            <td>
              <Command text={allow} />
              {preset && <span class="faint"> or the preset {preset}</span>}
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  )
}
