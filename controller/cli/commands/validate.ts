import { validate as validateSpecs } from '../../operations/validate.ts'
import type { SourceOptions } from '../../sources/spec-source.ts'
import { plural } from '../output/terminal.ts'
import type { Handler } from '../verb.ts'

export const validate: Handler<SourceOptions> = (paths, options) =>
  validateSpecs({ stateDir: options.stateDir, env: process.env }, { ...options, paths }).map((report) => {
    if (!report.json) return report
    const text = `Valid: ${plural(report.json.sandboxes.length, 'sandbox', 'sandboxes')}.`
    return { ...report, text, review: { summary: text } }
  })

validate.blank = { sandboxes: [] }
validate.isReviewed = true
