// The verbs that read or write specs.
import { type Command, Option } from 'commander'
import { count, host, once, repeatable, selectable, sourced, verb, watchable } from './parts.ts'

export function declareSpecVerbs(program: Command): void {
  watchable(
    selectable(
      verb(
        program,
        'reconcile [path...]',
        'make the sandboxes match the specs',
        async () => (await import('../commands/reconcile.ts')).reconcile,
      ),
    ),
  )
    .option('-n, --name <name>', 'only this sandbox', repeatable)
    .option('--dry-run', 'print the plan, and change nothing')
    .option('--detailed-exitcode', 'with --dry-run, exit 2 when there are changes')
    .option('--out <file>', 'with --dry-run, save the plan for "apply"', once())
    .option('--take-over', 'manage sandboxes that belong to another source of specs')
    .option('--allow-replace', 'recreate sandboxes that need it, and carry their data over')
    .option('--recover', 'create the sandboxes that this host lacks from their backups or snapshots')
    .option('--start-fresh', 'create the named sandboxes without their backups')
    .option('--watch', 'keep running, and heal')
    .addOption(
      new Option('--log-format <format>', 'of the watcher (default: text on a terminal)').choices(['text', 'json']),
    )
  verb(
    program,
    'apply <planfile>',
    'apply a saved plan, unless it is stale',
    async () => (await import('../commands/apply.ts')).apply,
  )
  const pins = (): Promise<typeof import('../commands/pin.ts')> => import('../commands/pin.ts')
  verb(program, 'pin <commit>', 'hold a host that pulls its specs at this commit', async () => (await pins()).pin)
  verb(program, 'unpin', 'let a pinned host follow its repository again', async () => (await pins()).unpin)
  sourced(
    verb(
      program,
      'validate [path...]',
      'check specs, without a gateway or secrets',
      async () => (await import('../commands/validate.ts')).validate,
    ),
  )
  sourced(
    verb(
      program,
      'doctor [path...]',
      'check that this machine has what it needs',
      async () => (await import('../commands/doctor.ts')).doctor,
    ),
  )
    .option('--self-test', 'try what sandkeeper needs of the gateway, with a sandbox of its own')
    .option('--image <image>', "with --self-test, the echo agent's image, where it cannot be built here", once())
    .option('--bundle <file>', 'write a file for a bug report, without secrets or conversations', once())
  verb(
    program,
    'import [folder]',
    'write specs for the sandboxes that already run',
    async () => (await import('../commands/import.ts')).importSandboxes,
  )
    .addOption(host())
    .option('-g, --gateway <name>', "only from this gateway (default: the selected one, and NemoClaw's)", repeatable)
    .option('--workspace <name>', 'from this workspace', once())
    .option('-n, --name <name>', 'only this sandbox', repeatable)
    .option('--agent <agent>', 'of a sandbox that does not show its agent', once())
    .option('--dry-run', 'list them, and write nothing')
  verb(program, 'init [folder]', 'write a first spec', async () => (await import('../commands/init.ts')).init)
    .option('--name <name>', 'of the sandbox', once(), 'assistant')
    .option('--agent <name>', 'a built-in agent, such as hermes or openclaw', once())
    .option('--provider <name>', 'of the model, such as anthropic or ollama', once())
    .option('--model <name>', 'as its provider lists it', once())
    .option('--context-length <tokens>', 'that the model takes', count)
    .addOption(new Option('--runtime <runtime>', 'where it runs').choices(['openshell', 'local']).default('openshell'))

  const service = program.command('service').description('run the watcher as a systemd user unit')
  const services = (): Promise<typeof import('../commands/service.ts')> => import('../commands/service.ts')
  watchable(
    verb(service, 'install [path...]', 'write the unit, and start it', async () => (await services()).installService),
  )
  watchable(verb(service, 'print [path...]', 'print the unit', async () => (await services()).printService))
  verb(
    service,
    'uninstall',
    'stop and remove the unit; agents keep running',
    async () => (await services()).uninstallService,
  )
}
