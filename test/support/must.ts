/** The value of an attempt, which has to succeed. */
export const must = async (attempt) => {
  const result = await attempt
  if (result.isErr()) throw new Error(`${result.error.code}: ${result.error.message}`)
  return result.value
}
