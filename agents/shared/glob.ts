const WILDCARDS: Record<string, string> = { '**/': '(?:.*/)?', '**': '.*', '*': '[^/]*' }

/** Tests whether a path, or a folder above it, matches one of the patterns. `*` stays within a name; `**` does not. */
export function matcher(patterns: string[]): (path: string) => boolean {
  const sources = patterns.map((pattern) =>
    pattern.replace(/\/$/, '').replace(/\*\*\/|\*\*|\*|[^\w/]/g, (token) => WILDCARDS[token] ?? `\\${token}`),
  )
  const expression = new RegExp(`^(?:${sources.join('|')})(?:/|$)`, 's')
  return (path) => sources.length > 0 && expression.test(path)
}
