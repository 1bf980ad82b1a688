import { closest, distance } from 'fastest-levenshtein'

export function didYouMean(word: string, choices: string[]): string {
  if (choices.length === 0) return 'Remove it.'
  const lower = choices.map((choice) => choice.toLowerCase())
  const best = closest(word.toLowerCase(), lower)
  const near = distance(word.toLowerCase(), best) <= Math.max(2, Math.floor(word.length / 3))
  return near ? `Did you mean "${choices[lower.indexOf(best)]}"?` : `Expected one of: ${choices.join(', ')}.`
}
