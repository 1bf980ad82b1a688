const UNITS: [ms: number, name: string][] = [
  [86_400_000, 'd'],
  [3_600_000, 'h'],
  [60_000, 'min'],
]

export function duration(ms: number): string {
  const [size, unit] = UNITS.find(([each]) => ms >= each) ?? [1000, 's']
  return `${Math.max(0, Math.floor(ms / size))} ${unit}`
}

export const clockTime = (at: number): string =>
  new Date(at).toLocaleTimeString(undefined, { hour: '2-digit', minute: '2-digit', hourCycle: 'h23' })

export const fullTime = (at: number): string =>
  new Date(at).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'medium', hourCycle: 'h23' })

export const counted = (count: number, one: string, many = `${one}s`): string =>
  `${count.toLocaleString('en')} ${count === 1 ? one : many}`

/** Messages begin in lower case, and some with a name, which must keep its spelling. */
export const sentence = (text: string): string =>
  text.replace(/^(the|a|an|no|its|this|nothing) /, (word) => word.charAt(0).toUpperCase() + word.slice(1))

export const sandboxPath = (name: string): string => `/sandboxes/${encodeURIComponent(name)}`
