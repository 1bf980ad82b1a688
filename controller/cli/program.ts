// The command line's grammar.
import { Argument, Command, Option } from 'commander'
import { declareBackupVerbs } from './grammar/backups.ts'
import { declareSandboxVerbs, declareSnapshotVerbs } from './grammar/sandboxes.ts'
import { declareSpecVerbs } from './grammar/specs.ts'
import manifest from '../../package.json' with { type: 'json' }

export function createProgram(): Command {
  const program = new Command('sandkeeper')
    .description(manifest.description)
    .version(manifest.version)
    .addOption(new Option('--state-dir <dir>', 'where sandkeeper stores its state').env('SANDKEEPER_STATE_DIR'))
    .addOption(
      new Option('-o, --output <format>', 'how results are printed')
        .choices(['text', 'json', 'markdown'])
        .default('text'),
    )
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ outputError: usageError })

  declareSpecVerbs(program)
  declareSandboxVerbs(program)
  declareSnapshotVerbs(program)
  declareBackupVerbs(program)

  program
    .command('completion')
    .description('print the script that completes commands in a shell')
    .addArgument(new Argument('<shell>').choices(['bash', 'zsh', 'fish']))
    .action(async (shell: string) => console.log((await import('./completion.ts')).SCRIPTS[shell]))
  program.command('complete [words...]', { hidden: true }).action(async (words: string[]) => {
    for (const word of (await import('./completion.ts')).completions(program, words)) console.log(word)
  })
  return program
}

/** With `-o json`, even a mistake in the command line gives one document. */
function usageError(text: string, write: (text: string) => void): void {
  write(text)
  if (!/(^| )(-o ?|--output[ =])json( |$)/.test(process.argv.join(' '))) return
  const problems = [{ sandbox: null, severity: 'error', code: 'usage', message: text.replace(/^error: /, '').trim() }]
  process.stdout.write(`${JSON.stringify({ version: 1, problems }, null, 2)}\n`)
}
