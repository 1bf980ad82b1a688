// What the verbs' declarations share.
import { type Command, InvalidArgumentError, Option } from 'commander'
import type { Handler } from '../verb.ts'

/** Declares a verb. Its code is loaded only when it runs, which keeps start-up short. */
export const verb = <Options>(
  parent: Command,
  usage: string,
  summary: string,
  load: () => Promise<Handler<Options>>,
): Command =>
  parent
    .command(usage)
    .description(summary)
    .action(async function (this: Command) {
      const [{ runHandler: runVerb }, run] = await Promise.all([import('../verb.ts'), load()])
      await runVerb(run, this.args, this.optsWithGlobals())
    })

export const repeatable = (value: string, earlier: string[] = []): string[] => [...earlier, ...value.split(',')]

/** For a flag that chooses what a command reads or changes, where a second value would silently drop the first. */
export function once(next = 'Give it once.'): (value: string) => string {
  let first: string | undefined
  return (value) => {
    if ((first ??= value) !== value) throw new InvalidArgumentError(`The flag takes one value, and has two. ${next}`)
    return value
  }
}

export function count(value: string): number {
  if (!/^\d+$/.test(value)) throw new InvalidArgumentError('Expected a whole number.')
  return Number(value)
}

export const host = (): Option =>
  new Option('--host <name>', "this machine's Host (default: the only one, or the host name)")
    .env('SANDKEEPER_HOST')
    .argParser(once())

export const sourced = (command: Command): Command =>
  command
    .addOption(host())
    .option('--git <url>', 'pull the specs from this repository', once())
    .option('--ref <ref>', "its branch, tag or commit (default: the remote's own branch)", once())
    .option(
      '--path <folder>',
      'its folder of specs (default: all of it)',
      once('Name a folder that holds all the specs.'),
    )
    .option('--allow <what>', 'what it may reach on this host; a refusal names the word', repeatable)
    .option('--allowed-signers <file>', 'use only commits that an ssh key in this file has signed', once())

export const watchable = (command: Command): Command =>
  sourced(command)
    .option('--poll <duration>', 'how often the watcher asks the repository (default: --resync, or 30s)')
    .option('--prune', 'delete sandboxes whose specs are gone, after a final snapshot')
    .option('--listen [address]', 'serve metrics and the web page on [HOST:]PORT (default: 127.0.0.1:9464)', once())
    .option('--resync <duration>', 'how often the watcher looks at everything')

export const selectable = (command: Command): Command =>
  command.option('-l, --selector <key=value>', 'only sandboxes with this label; key!=value negates', repeatable)
