// The one YAML parser, for specs and for agents' configurations.
import {
  Composer,
  type Document,
  type DocumentOptions,
  Lexer,
  type ParseOptions,
  Parser,
  type SchemaOptions,
} from 'yaml'

type Options = ParseOptions & DocumentOptions & SchemaOptions

/**
 * No error quotes the text, which may hold a secret. Duplicate keys are left to `dataOf`, since the library compares each
 * key with all the others.
 */
export function parseYaml(text: string, options: Options = {}): Document.Parsed[] {
  const compose = (tokens: ReturnType<Parser['parse']>): Document.Parsed[] => {
    const documents = [...new Composer({ ...options, uniqueKeys: false }).compose(tokens)]
    for (const each of documents) each.errors = each.errors.filter(({ message }) => !message.startsWith(TIGHT_COMMENT))
    return documents
  }
  const isSound = (documents: Document[]): boolean => documents.every(({ errors }) => errors.length === 0)
  const strict = compose(new Parser().parse(text))
  if (isSound(strict)) return strict
  // Where both fail, the strict reading has the error nearer to its cause.
  const lenient = compose(withAnyIndentation(text))
  return isSound(lenient) ? lenient : strict
}

/** As in `"text"# comment`, which PyYAML and most others take. */
const TIGHT_COMMENT = 'Comments must be separated'

/**
 * Lets the lines within brackets or quotes start in any column, as PyYAML and most others do. The library has no option
 * for that, so this lowers the indentation that its lexer asks for.
 */
function* withAnyIndentation(text: string): ReturnType<Parser['parse']> {
  const [lexer, parser] = [new Lexer(), new Parser()]
  const state = lexer as unknown as { flowLevel: number; indentNext: number }
  for (const lexeme of lexer.lex(text)) {
    yield* parser.next(lexeme)
    if (state.flowLevel > 0 || /["'[{]/.test(text.charAt(parser.offset))) state.indentNext = 0
  }
  yield* parser.end()
}
