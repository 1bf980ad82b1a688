import { stripVTControlCharacters } from 'node:util'
import { URL_PASSWORD } from '../../reconcilers/spec/check-literals.ts'
import { HIDDEN, redaction } from '../secrets/redact.ts'

const LINES = 6
const LINE_LENGTH = 240

/** Values that their label gives away. They cover secrets that the agent has from elsewhere. */
export const LABELLED =
  /(?<=\b(?:Bearer|Basic) )[\w.~+/=:-]{8,}|(?<=(?:token|secret|password|passwd|api[_-]?key|ticket)["']? ?[=:] ?["']?)[^\s"'&,]{6,}/gi

/** The end of a log as one harmless line, or nothing for an empty log. Secrets go before anything is cut. */
export function quoteLog(log: string, secrets: string[], suspect?: RegExp): string {
  const plain = (text: string): string =>
    stripVTControlCharacters(text)
      .replace(/\r\n?/g, '\n')
      .replaceAll('\t', ' ')
      .replace(/(?!\n)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, '')
  const pieces = secrets.flatMap((secret) => plain(secret).split('\n')).map((piece) => piece.trim())
  return redaction(pieces)(plain(log))
    .split('\n')
    .map((line) => line.trim())
    .filter((line) => /[\p{L}\p{N}]/u.test(line))
    .slice(-LINES)
    .map((line) => line.replace(new RegExp(URL_PASSWORD, 'g'), HIDDEN).replace(LABELLED, HIDDEN))
    .map((line) => [...(suspect ? line.replace(suspect, HIDDEN) : line)])
    .map((line) => (line.length > LINE_LENGTH ? `${line.slice(0, LINE_LENGTH).join('')}...` : line.join('')))
    .join(' | ')
}

const ANSWER_LENGTH = 400
/** A long run of letters and digits. It may be a token of a shape that nobody has listed. */
const OPAQUE = /(?<![\w+=])(?=[A-Za-z_+=]*\d)[\w+=]{24,}/g

/** What a model or a check answered, as one line that is fit for the registry and the webhook. */
export function quoteAnswer(answer: string, secrets: string[]): string {
  const quote = [...quoteLog(answer, secrets, OPAQUE)]
  return quote.length > ANSWER_LENGTH ? `...${quote.slice(-ANSWER_LENGTH).join('')}` : quote.join('')
}
