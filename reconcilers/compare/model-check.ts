import type { Check, CheckResult } from '../../agents/shared/protocol.ts'

/** Names the model in a result that says it is not listed. The helper cannot, since its words are a closed set. */
export function withModelNamed(result: CheckResult, checks: Check[]): CheckResult {
  const check = checks.find(({ name }) => name === result.name)
  if (result.reason !== 'ModelNotListed' || check?.kind !== 'inference' || !check.expects) return result
  const { model, dialect } = check.expects
  const detail =
    dialect === 'ollama'
      ? `Ollama does not have "${model}". Run: ollama pull ${model}`
      : `"${model}" is not among the models that the endpoint lists`
  return { ...result, detail }
}
