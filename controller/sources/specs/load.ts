import { dirname } from 'node:path'
import { ok } from 'neverthrow'
import type { AgentDefinition } from '../../../agents/shared/definition.ts'
import { builtInAgents } from '../../../agents/catalog/index.ts'
import { distinct, isError, type Problem } from '../../../reconcilers/model/problem.ts'
import type { Source } from '../../../reconcilers/model/record.ts'
import { effective, ignoredIfAdopted } from '../../../reconcilers/spec/adopted.ts'
import { unknownAgent } from '../../../reconcilers/spec/check-host.ts'
import { checkSandbox } from '../../../reconcilers/spec/check-sandbox.ts'
import { checkSandboxText } from '../../../reconcilers/spec/check-text.ts'
import type { Finding } from '../../../reconcilers/spec/valid-spec.ts'
import type { HostSpec } from '../../../reconcilers/spec/schema.ts'
import { compare } from '../../../reconcilers/model/values.ts'
import { catalogue, hostName, type FindingSink } from './catalogue.ts'
import { type LoadedSpec, newReaders, withInputs } from './with-inputs.ts'
import { discover, type Discovery, type SpecDocument, nameOf, toProblem } from './documents.ts'
import { chooseHost, isThisMachine } from './hosts.ts'
import { isUnfinished } from './ours.ts'
import { checkReferences } from './secret-references.ts'

export interface Specs extends Discovery {
  /** This host's sandboxes, sorted by name. To be used only if `problems` holds no error. */
  sandboxes: LoadedSpec[]
  /** The sandboxes of other hosts. */
  elsewhere: { name: string; host: string; source: Source; commit?: string }[]
  host: HostSpec
  hostName?: string
  /** Whether `--host` or this machine's name chose the Host, which is otherwise just the only one. */
  hostIsNamed: boolean
  agents: ReadonlyMap<string, AgentDefinition>
  /** Why these are not the newest specs. They are valid all the same. */
  sourceProblems: Problem[]
  /** Of a pulled repository: its folder under `git/`, the commit in force, and one that cannot be used. */
  pull?: { mirror: string; commit?: string; refused?: string }
}

export const EMPTY_SPECS: Specs = {
  ...{ found: [], problems: [], complete: [], sources: [], named: [], nearMisses: [] },
  ...{ sandboxes: [], elsewhere: [], host: {}, hostIsNamed: false, agents: builtInAgents, sourceProblems: [] },
}

export interface LoadOptions {
  /** The name of this machine's Host. */
  host?: string
  /** Without `host`, loads every host's sandboxes as this one's, for checking them. */
  everyHost?: boolean
  /** Overrides the source id that the folder would have. */
  sourceId?: string
  /** Refuses what a document may not ask for, before anything that it names is read. */
  vet?(found: SpecDocument): Finding[]
}

/** Reads and checks everything, so that all problems are reported at once. Needs no gateway and no secret. */
export async function loadSpecs(paths: string[], options: LoadOptions = {}): Promise<Specs> {
  const { sourceId: id } = options
  const discovery = await discover(paths, id ? async () => id : undefined)
  const problems = [...discovery.problems]
  const report: FindingSink = ({ parsed }, findings, prefix = ['spec']) => {
    const before = problems.length
    for (const finding of findings) problems.push(toProblem(parsed, finding, prefix))
    return !problems.slice(before).some(isError)
  }
  const isWhole = discovery.complete.length > 0 && !problems.some(isError)
  const { hosts, agents, agentDocuments, sandboxes, settings } = catalogue(discovery.found, isWhole, report)

  const everyHost = options.everyHost && options.host === undefined
  const chosen = everyHost ? ok(undefined) : chooseHost(hosts, options.host)
  if (chosen.isErr() && discovery.problems.length === 0) problems.push(chosen.error)
  const here = chosen.unwrapOr(undefined)
  const isVetted = (found: SpecDocument | undefined): boolean => {
    if (!found?.valid) return true
    if (!report(found, options.vet?.(found) ?? [])) return false
    report(found, checkReferences(found.document.spec, dirname(found.parsed.file)))
    return true
  }
  for (const host of everyHost ? hosts : [here]) isVetted(host)

  const specs: Specs = {
    ...discovery,
    // So that a watcher holds up only its own file for it.
    found: discovery.found.filter(({ parsed }) => !isUnfinished(parsed)),
    agents,
    host: settings(here),
    hostName: here && nameOf(here),
    hostIsNamed: here !== undefined && (options.host !== undefined || isThisMachine(nameOf(here))),
    sandboxes: [],
    elsewhere: [],
    sourceProblems: [],
  }
  const readers = newReaders()
  for (const { found, home, ownFields } of sandboxes) {
    const { spec } = found.document
    const agentDocument = agentDocuments.find((each) => nameOf(each) === spec.agent)
    const agent = agents.get(spec.agent)
    if (!agent && !agentDocument) report(found, [unknownAgent(spec.agent, agents)])
    if (!agent || home?.valid === false) continue

    const host = settings(home)
    const findings = [...checkSandbox({ spec: effective(spec), agent, host }), ...checkSandboxText(effective(spec))]
    if (spec.adopt) findings.push(...ignoredIfAdopted(ownFields))
    const uses = [home, agentDocument].flatMap((each) =>
      each?.source.root === found.source.root ? each.source.file : [],
    )
    const source = { ...found.source, uses, ...(hosts.length > 1 && { host: specs.hostName }) }
    if (!everyHost && home !== here) {
      // A sandbox that this host has under its old name leaves too.
      for (const name of [nameOf(found), effective(spec).renamedFrom])
        if (name) specs.elsewhere.push({ name, host: hostName(home), source })
    } else if ([found, spec.image ? withoutImage(agentDocument) : agentDocument].map(isVetted).every(Boolean)) {
      specs.sandboxes.push({
        ...withInputs(found, { agent, host, readers, anyMachine: everyHost === true }, findings, problems),
        source,
      })
    }
    report(found, findings)
  }
  specs.sandboxes.sort((a, b) => compare(a.name, b.name))
  return { ...specs, problems: distinct(problems).sort(byPlace) }
}

/** A Sandbox's own image takes the place of its Agent's, whose other fields still apply. */
const withoutImage = (found: SpecDocument<'Agent'> | undefined): SpecDocument | undefined =>
  found && { ...found, document: { ...found.document, spec: { ...found.document.spec, image: undefined } } }

const byPlace = (a: Problem, b: Problem): number =>
  compare(a.at?.file ?? '', b.at?.file ?? '') ||
  (a.at?.line ?? 0) - (b.at?.line ?? 0) ||
  (a.at?.column ?? 0) - (b.at?.column ?? 0)
