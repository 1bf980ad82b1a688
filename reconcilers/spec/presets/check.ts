import { getOwn } from '../../model/values.ts'
import { ownRules } from '../compose-policy.ts'
import { expand } from '../expand/expand.ts'
import { didYouMean } from '../suggest.ts'
import type { Finding, ValidSpec } from '../valid-spec.ts'
import { SERVICES } from './built-in/index.ts'
import { presetsOf, withPresets } from './join.ts'
import { isPresetFile } from './preset.ts'

/** The faults of `network.presets`, once its files have been read. Paths are relative to the spec. */
export function* checkPresets(declared: ValidSpec): Generator<Finding> {
  const { spec, agent } = declared
  if (!spec.network?.presets) return
  for (const [index, entry] of spec.network.presets.entries()) {
    if (isPresetFile(entry) || getOwn(SERVICES, entry)) continue
    yield {
      path: ['network', 'presets', index],
      code: 'spec.preset',
      message: `there is no preset "${entry}"`,
      next: `${didYouMean(entry, Object.keys(SERVICES))} The path of a preset's file ends in .yaml, .yml or .json.`,
    }
  }
  const binaries = agent.manifest.binaries ?? []
  for (const { name, index, rules } of presetsOf(declared)) {
    if (binaries.length > 0 || !rules.some(({ forAgent }) => forAgent)) continue
    yield {
      path: ['network', 'presets', index],
      code: 'spec.unsupported',
      message: `agent ${spec.agent} lists no binaries, which the preset ${name} needs`,
      next: 'Set binaries in the Agent document.',
    }
  }
  yield* withPresets(declared, ownRules(declared, expand(spec).links, binaries), binaries).findings
}
