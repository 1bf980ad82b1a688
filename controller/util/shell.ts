/** The text as one word of a shell command that is printed for someone to run. */
export const shellWord = (text: string): string =>
  /^[\w/.:=@+-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`
