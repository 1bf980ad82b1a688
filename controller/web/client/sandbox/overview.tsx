import { CircleCheck, CircleHelp, CircleX, ExternalLink } from 'lucide-preact'
import type { ComponentChildren, VNode } from 'preact'
import type { Row, SandboxDetail } from '../../../operations/overview/documents.ts'
import { Command } from '../parts/faults.tsx'
import { Age, Commit, Panel } from '../parts/small.tsx'
import type { Tone } from '../parts/state.tsx'
import { sentence } from '../parts/words.ts'
import { Timeline } from './timeline.tsx'

type Condition = SandboxDetail['conditions'][number]

const ICONS = { True: CircleCheck, False: CircleX, Unknown: CircleHelp }

function toneOf({ type, status }: Condition): Tone {
  if (status === 'Unknown' || type === 'Paused') return 'idle'
  return (status === 'True') === (type === 'Stalled') ? 'bad' : 'good'
}

function Layer({ layer }: { layer: Condition }): VNode {
  const Icon = ICONS[layer.status]
  return (
    <li class={toneOf(layer)} title={layer.message}>
      <Icon />
      <div>
        <strong>{layer.type.replace(/(?<=.)[A-Z].*/, '')}</strong>
        <span>{layer.reason}</span>
      </div>
    </li>
  )
}

const Conditions = ({ conditions }: { conditions: Condition[] }): VNode => (
  <table class="conditions">
    <thead>
      <tr>
        <th>Type</th>
        <th>Status</th>
        <th>Reason</th>
        <th>Message</th>
      </tr>
    </thead>
    <tbody>
      {conditions.map((each) => (
        <tr key={each.type}>
          <th scope="row">{each.type}</th>
          <td>
            <span class={`badge ${toneOf(each)}`}>{each.status}</span>
          </td>
          <td>{each.reason}</td>
          <td class="faint">{sentence(each.message)}</td>
        </tr>
      ))}
    </tbody>
  </table>
)

const Fact = ({ name, children }: { name: string; children: ComponentChildren }): VNode => (
  <>
    <dt>{name}</dt>
    <dd>{children ?? <span class="faint">none</span>}</dd>
  </>
)

const Url = ({ href }: { href: string }): VNode => (
  <a href={href} target="_blank" rel="noreferrer">
    {href} <ExternalLink />
  </a>
)

export function Overview({ row, detail }: { row: Row; detail: SandboxDetail }): VNode {
  const { layers, conditions, observed, urls, remoteDashboard, place, source } = detail
  const by = observed?.by === 'watcher' ? 'by the watcher' : 'from outside'
  const seen = observed && (
    <span>
      observed {by} <Age at={observed.at} />
    </span>
  )
  return (
    <>
      <Panel title="Layers" aside={seen}>
        <ol class="layers">
          {layers.map((layer) => (
            <Layer key={layer.type} layer={layer} />
          ))}
        </ol>
        {layers.length === 0 && <p class="faint">No layer has been observed.</p>}
      </Panel>
      <Timeline {...detail} />
      <div class="columns">
        <Panel title="Conditions">
          <Conditions conditions={conditions} />
        </Panel>
        <Panel title="Details">
          <dl class="facts">
            {Object.entries(urls).map(([port, href]) => (
              <Fact key={port} name={port}>
                <Url href={href} />
              </Fact>
            ))}
            <Fact name="Agent">{row.agent}</Fact>
            <Fact name="Runs on">{place}</Fact>
            <Fact name="Source">{source}</Fact>
            <Fact name="Commit">{row.commit && <Commit id={row.commit} />}</Fact>
            <Fact name="Restarts">{row.restarts}</Fact>
            <Fact name="Snapshot">
              <Age at={row.lastSnapshot} />
            </Fact>
            <Fact name="Backup">
              <Age at={row.lastBackup} />
            </Fact>
          </dl>
          {remoteDashboard && (
            <div class="remote">
              <p class="faint">
                For its dashboard on another machine, run this there and open <Url href={remoteDashboard.url} />
              </p>
              <Command text={remoteDashboard.command} />
            </div>
          )}
        </Panel>
      </div>
    </>
  )
}
