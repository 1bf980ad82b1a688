import { useCallback, useState } from 'preact/hooks'
import type { Fleet, FleetUpdate } from '../../../operations/overview/documents.ts'
import { serverTime, setServerTime } from './clock.ts'
import { useWhileVisible } from './hooks.ts'
import { follow, Refusal } from './requests.ts'

export interface Connection {
  fleet?: Fleet
  /** When the server was lost. */
  lostAt?: number
  needsToken?: boolean
}

function updated(
  fleet: Fleet | undefined,
  { summary = fleet?.summary, rows, removed }: FleetUpdate,
): Fleet | undefined {
  const byName = new Map([...(fleet?.rows ?? []), ...rows].map((row) => [row.name, row]))
  for (const name of removed) byName.delete(name)
  return summary && { summary, rows: [...byName.values()] }
}

export function useFleet(): Connection {
  const [connection, setConnection] = useState<Connection>({})
  useWhileVisible(
    useCallback(async (signal) => {
      const refused = new AbortController()
      await follow<FleetUpdate>('fleet', AbortSignal.any([signal, refused.signal]), {
        heard: (update, isFirst) => {
          setServerTime(update.now)
          setConnection(({ fleet }) => ({ fleet: updated(isFirst ? undefined : fleet, update) }))
        },
        ended: (error) => {
          if (!(error instanceof Refusal && error.status === 401))
            return setConnection(({ fleet, lostAt = serverTime() }) => ({ fleet, lostAt }))
          refused.abort()
          setConnection({ needsToken: true })
        },
      })
    }, []),
  )
  return connection
}
