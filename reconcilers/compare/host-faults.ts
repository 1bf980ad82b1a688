// Tells the faults that the gateway, the container engine or the machine caused from a sandbox's own.
import { ifPresent } from '../model/observation.ts'
import type { ObservedState, SandboxState } from '../model/observed.ts'

/** OpenShell's reasons for an Error that arises outside the workload's container. */
const HOST_ERROR_REASONS = ['ContainerRuntimeRestart', 'ControlSupervisorExited', 'StartFailed']

/** Whether the sandbox is in Error because its gateway, its supervisor or the container engine went down. */
export const isBrokenByHost = ({ reason = '' }: Pick<SandboxState, 'reason'> = {}): boolean =>
  HOST_ERROR_REASONS.includes(reason)

/** Whether the sandbox has been started again since the last launch of `process`, which has ended that process. */
export function hasRestartedSinceLaunch({ sandbox, record }: ObservedState, process: string): boolean {
  const [current, atLaunch] = [ifPresent(sandbox)?.operationId, record.launchedIn?.[process]]
  return current !== undefined && atLaunch !== undefined && current !== atLaunch
}
