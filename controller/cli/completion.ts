// Shell completion. Each script only asks `sandkeeper complete`, so it never goes out of date.
import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import type { Command, Option } from 'commander'
import { PERMISSIONS } from '../sources/git/trust.ts'
import { stateFolder } from '../operations/state-folder.ts'

export const SCRIPTS: Record<string, string> = {
  bash: `_sandkeeper() {
  mapfile -t COMPREPLY < <(sandkeeper complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _sandkeeper sandkeeper`,
  zsh: `#compdef sandkeeper
_sandkeeper() {
  local -a found
  found=(\${(f)"$(sandkeeper complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
compdef _sandkeeper sandkeeper`,
  fish: `complete -c sandkeeper -a '(sandkeeper complete -- (commandline -opc)[2..] (commandline -ct | string collect --allow-empty) 2>/dev/null)'`,
}

/** The completions of the last word. If there are none, the shell completes file names. */
export function completions(program: Command, words: string[]): string[] {
  const last = words.at(-1) ?? ''
  let command = program
  let given = 0
  let pending: Option | undefined
  let stateDir = process.env.SANDKEEPER_STATE_DIR
  const optionsOf = (): Option[] => [...new Set([...command.options, ...program.options])]
  for (const word of words.slice(0, -1)) {
    const next = pending ? undefined : command.commands.find((each) => each.name() === word)
    if (pending?.long === '--state-dir') stateDir = word
    if (next) command = next
    else if (!pending && !word.startsWith('-')) given++
    pending = pending
      ? undefined
      : optionsOf().find(({ long, short, required }) => required && [long, short].includes(word))
  }

  const { registeredArguments: expected } = command
  const argument = expected[given] ?? (expected.at(-1)?.variadic ? expected.at(-1) : undefined)
  const candidates = (): readonly string[] => {
    if (pending?.long === '--allow') return [...PERMISSIONS, 'all']
    if (pending)
      return pending.argChoices ?? (['--name', '--source'].includes(`${pending.long}`) ? sandboxNames(stateDir) : [])
    if (last.startsWith('-')) return [...optionsOf().flatMap(({ long }) => long ?? []), '--help']
    if (command.commands.length > 0)
      return command
        .createHelp()
        .visibleCommands(command)
        .map((each) => each.name())
    return argument?.name() === 'name' ? sandboxNames(stateDir) : (argument?.argChoices ?? [])
  }
  return candidates().filter((each) => each.startsWith(last))
}

function sandboxNames(stateDir: string | undefined): string[] {
  try {
    return readdirSync(join(stateFolder(stateDir, process.env), 'sandboxes'))
  } catch {
    return []
  }
}
