// NemoClaw's names and default ports for agents.

export interface NemoclawRow {
  agent?: string | null
  hermesApiPort?: number | null
  dashboardPort?: number | null
  hermesDashboardPort?: number | null
  gatewayPort?: number | null
  pendingRouteReservation?: unknown
  createdAt?: unknown
}

/** A Hermes row from before NemoClaw recorded the port holds this one. */
const LEGACY_HERMES_PORT = 8642
/** So does any row that records no dashboard port. One with 0 has no dashboard. */
const DEFAULT_DASHBOARD_PORT = 18789

/** The relay in front of NemoClaw's Hermes. Its listening port is the API port. */
export const NEMOCLAW_RELAY = /^(?:\S*\/)?socat TCP-LISTEN:(\d+)\S* TCP:127\.0\.0\.1:18642 ?$/

export const isNemoclawSandbox = (row: NemoclawRow): boolean => !row.pendingRouteReservation || 'createdAt' in row

/** A row's agent, and its ports by our names for them. OpenClaw serves its API on the dashboard's port. */
export function nemoclawAgent(row: NemoclawRow): { agent: string; ports: Record<string, number> } {
  const agent = row.agent ?? 'openclaw'
  if (agent !== 'hermes') return { agent, ports: row.dashboardPort ? { api: row.dashboardPort } : {} }
  const dashboard = row.hermesDashboardPort || row.dashboardPort
  return { agent, ports: { api: row.hermesApiPort ?? LEGACY_HERMES_PORT, ...(dashboard && { dashboard }) } }
}

/** Every port that a row holds, a mere reservation's too. */
export function nemoclawPorts(row: NemoclawRow): number[] {
  const implied = isNemoclawSandbox(row)
    ? [...Object.values(nemoclawAgent(row).ports), row.dashboardPort ?? DEFAULT_DASHBOARD_PORT]
    : []
  const recorded = [row.hermesApiPort, row.dashboardPort, row.hermesDashboardPort, row.gatewayPort]
  return [...new Set([...implied, ...recorded])].flatMap((port) => port || [])
}
