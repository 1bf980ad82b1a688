/** Tables of strings, numbers, booleans and lists of strings, whose JSON is also TOML. */
export const toml = (tables) =>
  Object.entries(tables)
    .flatMap(([name, table]) => [
      `[${name}]\n`,
      ...Object.entries(table).map(([key, value]) => `${key} = ${JSON.stringify(value)}\n`),
    ])
    .join('')
