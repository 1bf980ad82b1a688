// The parent of each process that we launch: a shell that bounds its log, notes how it ended, and never restarts it.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import type { Readable } from 'node:stream'
import { ROTATE_BYTES } from './log.ts'

/** All paths are real ones. */
export interface Monitored {
  command: string[]
  cwd: string
  env: NodeJS.ProcessEnv
  /** Open for appending, so that the file can be emptied under its writer. */
  log: { fd: number; path: string }
  /** Gets one line: the monitor's PID, the exit status, and RECENT_KILL or another number. */
  note: string
  /** A file with the kernel's `oom_kill` count. A sandbox may read the machine's, but not its own cgroup's. */
  counter: string
}

/** The kernel killed some process for lack of memory within the last minute. */
export const RECENT_KILL = 3

// The child waits for a line that we send only after its record is written. So no process runs unrecorded.
const GATE = 'echo $$ >&3 && read -r sandkeeper_gate && exec "$@" </dev/null 2>&1 3>&-'

const quoted = (word: string): string => `'${word.replaceAll("'", `'\\''`)}'`

/** The process runs in the foreground, since a shell makes its background jobs ignore SIGINT. */
const script = ({ command, log, note, counter }: Monitored): string => `
unset SANDKEEPER_MONITOR
(
  PATH=${quoted(process.env.PATH ?? '/usr/bin:/bin')} log=${quoted(log.path)} pause=1 nap=
  umask 077
  kills() { grep '^oom_kill ' ${quoted(counter)}; }
  last=$(kills); earlier=$last
  trap 'kill $nap; [ "$(kills)" = "$earlier" ] || exit ${RECENT_KILL}; exit 0' TERM
  while kill -0 $$; do
    sleep $pause & nap=$!
    wait $nap || [ $? -gt 128 ] || exit 0
    nap= earlier=$last last=$(kills) pause=$((pause < 15 ? pause * 2 : 30))
    if [ -f "$log" ] && [ ! -L "$log" ] && [ $(wc -c <"$log") -gt ${ROTATE_BYTES} ]; then
      rm -f "$log.1"
      tail -c ${ROTATE_BYTES} "$log" >"$log.1"
      true >"$log"
      pause=1
    fi
  done
) >/dev/null 3>&- &
/bin/sh -c ${quoted(GATE)} sandkeeper-launch ${command.map(quoted).join(' ')}
set -- $?
kill $!
wait $!
echo "$$ $1 $?" >${quoted(note)}
`

/** Starts a monitor in a session of its own, with a child that runs the command once it is released. */
export async function startMonitored(
  monitored: Monitored,
): Promise<{ monitor: number; pid: number; release: () => Promise<void> }> {
  const { cwd, env, log } = monitored
  // The script travels in a variable, so that nothing which looks for the agent by its arguments finds the monitor.
  const child = spawn('/bin/sh', ['-c', 'eval "$SANDKEEPER_MONITOR"', 'sandkeeper-monitor'], {
    cwd,
    env: { ...env, SANDKEEPER_MONITOR: script(monitored) },
    detached: true,
    stdio: ['pipe', log.fd, 'ignore', 'pipe'],
  })
  await once(child, 'spawn')
  const told = child.stdio[3] as Readable
  await once(told, 'readable')
  const pid = Number(String(told.read()))
  told.destroy()
  return { monitor: child.pid ?? 0, pid, release: () => new Promise((resolve) => child.stdin?.end('go\n', resolve)) }
}
