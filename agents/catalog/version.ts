/** Compares versions by their numbers, so that 0.9.1 is before 0.19.0. */
export const isAtLeast = (version: string, minimum: string): boolean =>
  version.localeCompare(minimum, 'en', { numeric: true }) >= 0
