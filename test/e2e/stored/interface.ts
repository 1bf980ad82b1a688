// The commands whose output a release is held to. record.ts runs them on a release.
import { execa } from 'execa'
import { stringify } from 'yaml'

const document = (kind, name, spec) => stringify({ apiVersion: 'sandkeeper/v1', kind, metadata: { name }, spec })

export const SPECS = [
  document('Host', 'test', { runtime: 'local', portRanges: { echo: { api: '20980-20989' } } }),
  document('Sandbox', 'a', { agent: 'echo', agentConfig: { greeting: 'hello' }, snapshots: { every: '6h' } }),
].join('---\n')

/** A remote makes the specs' source the same in every folder. */
export async function makeRepository(cwd) {
  await execa('git', ['init', '-q'], { cwd })
  await execa('git', ['remote', 'add', 'origin', 'https://example.com/fleet.git'], { cwd })
}

/** In order, each with `-o json`. */
export const COMMANDS = [
  'validate',
  'validate missing',
  'reconcile --dry-run --detailed-exitcode',
  'reconcile --out plan.json',
  'reconcile --dry-run --out plan.json',
  'apply plan.json',
  'apply plan.json',
  'reconcile',
  'status',
  'status nobody',
  'events a',
  'key a',
  'chat a hello',
  'logs a',
  'pause a',
  'reconcile',
  'resume a',
  'restart a',
  'snapshot create a',
  'snapshot list',
  'snapshot verify',
  'snapshot restore a --yes',
  'destroy a',
  'destroy a --yes',
]

/** The help text of every command, by its words. */
export async function helpTexts(run, words = []) {
  const { stdout } = await run(...words, '--help')
  const names = [...(stdout.split('Commands:')[1] ?? '').matchAll(/^ {2}([a-z]+)/gm)].map(([, name]) => name)
  const below = await Promise.all(
    names.filter((name) => name !== 'help').map((name) => helpTexts(run, [...words, name])),
  )
  return Object.assign({ [words.join(' ')]: stdout }, ...below)
}
