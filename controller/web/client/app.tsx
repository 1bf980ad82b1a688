import { Unplug } from 'lucide-preact'
import type { VNode } from 'preact'
import { useEffect, useRef } from 'preact/hooks'
import { Route, Switch, useLocation } from 'wouter-preact'
import type { Event, Fleet } from '../../operations/overview/documents.ts'
import { useFleet } from './data/fleet.ts'
import { usePolled } from './data/hooks.ts'
import { FleetView } from './fleet/view.tsx'
import { EventList } from './parts/events.tsx'
import { Awaited } from './parts/small.tsx'
import { needsAttention } from './parts/state.tsx'
import { TopBar } from './parts/top-bar.tsx'
import { clockTime } from './parts/words.ts'
import { SandboxView } from './sandbox/view.tsx'
import { SignIn } from './sign-in.tsx'

function EventsView(): VNode {
  const { data, error } = usePolled<Event[]>('events', 5000)
  return (
    <>
      <h1>Events</h1>
      <div class="panel">{data ? <EventList events={data} named /> : <Awaited error={error} />}</div>
    </>
  )
}

const Views = ({ fleet }: { fleet: Fleet }): VNode => (
  <Switch>
    <Route path="/events" component={EventsView} />
    <Route path="/sandboxes/:name/:tab?">
      {({ name, tab }) => <SandboxView key={name} fleet={fleet} name={name} tab={tab} />}
    </Route>
    <Route>
      <FleetView fleet={fleet} />
    </Route>
  </Switch>
)

export function App(): VNode {
  const connection = useFleet()
  const { fleet, lostAt, needsToken } = connection
  const [, section, name] = useLocation()[0].split('/')
  const subject = name ?? (section ? 'Events' : 'Fleet')
  const troubles = fleet ? fleet.rows.filter(needsAttention).length + fleet.summary.faults.length : 0
  useEffect(() => {
    document.title = `${lostAt ? 'Disconnected · ' : troubles > 0 ? `(${troubles}) ` : ''}${subject} · sandkeeper`
  }, [subject, troubles, lostAt])

  // The link that had the focus is gone with its view.
  const main = useRef<HTMLElement>(null)
  const shown = useRef(subject)
  useEffect(() => {
    if (shown.current === subject) return
    shown.current = subject
    main.current?.focus({ preventScroll: true })
    scrollTo(0, 0)
  }, [subject])

  return (
    <>
      <TopBar {...connection} />
      {lostAt && (
        <div class="lost" role="alert">
          <Unplug />
          <span>
            <strong>Lost the server at {clockTime(lostAt)}.</strong> What you see may be out of date. Reconnecting…
          </span>
        </div>
      )}
      <main ref={main} tabIndex={-1} class={lostAt ? 'stale' : undefined}>
        {needsToken ? <SignIn /> : fleet ? <Views fleet={fleet} /> : <Awaited />}
      </main>
    </>
  )
}
