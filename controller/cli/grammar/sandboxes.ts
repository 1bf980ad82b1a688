// The verbs that work from the registry, without the specs.
import type { Command } from 'commander'
import { count, once, selectable, verb } from './parts.ts'

export function declareSandboxVerbs(program: Command): void {
  selectable(
    verb(
      program,
      'status [name...]',
      'show each sandbox, layer by layer',
      async () => (await import('../commands/status.ts')).status,
    ),
  ).option('--refresh', "run the checks now, instead of showing the watcher's results")
  verb(
    program,
    'events [name...]',
    'list what was changed, and why',
    async () => (await import('../commands/events.ts')).events,
  ).option('-n, --lines <count>', 'how many', count, 100)
  verb(program, 'logs <name>', "print the agent's output", async () => (await import('../commands/logs.ts')).logs)
    .option('-n, --lines <count>', 'how many lines', count, 200)
    .option('-f, --follow', 'keep printing new lines')
    .option('--process <port-name>', 'of another process, such as dashboard', once(), 'api')
    .option('--denied', 'list what the network policy refused instead')
  verb(
    program,
    'ui',
    'serve a read-only web page of the fleet',
    async () => (await import('../commands/ui.ts')).ui,
  ).option(
    '--listen [address]',
    'on [HOST:]PORT; beyond loopback, with SANDKEEPER_UI_TOKEN (default: 127.0.0.1:9465)',
    once(),
  )
  verb(
    program,
    'key <name>',
    "print the key that the agent's clients send",
    async () => (await import('../commands/key.ts')).key,
  )

  verb(
    program,
    'exec <name> [command...]',
    'run a command in a sandbox, or a shell',
    async () => (await import('../commands/exec.ts')).exec,
  ).option('-i, --stdin', 'wait for piped input, however long it takes')
  verb(
    program,
    'cp <source> <destination>',
    'copy a file or a folder to or from NAME:PATH',
    async () => (await import('../commands/cp.ts')).cp,
  )
  verb(
    program,
    'chat <name> <text...>',
    'send the agent one message',
    async () => (await import('../commands/chat.ts')).chat,
  ).option('--timeout <seconds>', 'how long to wait for the answer', count, 600)
  verb(
    program,
    'restart <name>',
    'restart the agent, and keep its sandbox',
    async () => (await import('../commands/restart.ts')).restart,
  )
  verb(
    program,
    'pause <name>',
    'leave a sandbox alone until it is resumed',
    async () => (await import('../commands/pause.ts')).pause,
  )
  verb(
    program,
    'resume <name>',
    'end a pause, and try a Stalled sandbox again',
    async () => (await import('../commands/pause.ts')).resume,
  )

  verb(
    program,
    'destroy [name...]',
    'delete sandboxes and their files',
    async () => (await import('../commands/destroy.ts')).destroy,
  )
    .option('--all', 'every sandbox in the registry')
    .option('-y, --yes', 'do not ask')
    .option('--no-snapshot', 'take no final snapshot')
    .option('--keep-workspace', 'keep all files, the ports and the key, for the next reconcile')
}

export function declareSnapshotVerbs(program: Command): void {
  const snapshot = program.command('snapshot').description("save and restore agents' homes")
  verb(
    snapshot,
    'create [name...]',
    'take a snapshot',
    async () => (await import('../commands/snapshot/create.ts')).createSnapshot,
  ).option('--all', 'of every sandbox')
  verb(
    snapshot,
    'list [name]',
    'list snapshots, also of sandboxes that are gone',
    async () => (await import('../commands/snapshot/list.ts')).listSnapshots,
  )
  verb(
    snapshot,
    'verify [name] [id]',
    'check snapshots against their checksums',
    async () => (await import('../commands/snapshot/verify.ts')).verifySnapshots,
  ).option('--from <file>', 'this file instead', once())
  verb(
    snapshot,
    'restore <name> [id]',
    'put a snapshot back; the latest, without an id',
    async () => (await import('../commands/snapshot/restore.ts')).restoreSnapshot,
  )
    .option('--source <name>', "another sandbox's snapshot", once())
    .option('--from <file>', 'a snapshot file, such as one from another host', once())
    .option('-y, --yes', 'do not ask')
  verb(
    snapshot,
    'delete <name> <id...>',
    'delete snapshots',
    async () => (await import('../commands/snapshot/delete.ts')).deleteSnapshot,
  )
}
