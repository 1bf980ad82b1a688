export const portIn = (bytes: Buffer): number | undefined =>
  Number(/^([1-9][0-9]*)\n?$/.exec(bytes.toString('latin1'))?.[1]) || undefined
