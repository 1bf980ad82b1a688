// The APIs that model servers speak, as far as placing a key and listing the models go.

export type DialectName = 'openai' | 'anthropic' | 'gemini' | 'ollama'

export interface Dialect {
  /** The header that carries the key. Without one, it is a bearer token. */
  keyHeader?: string
  /** What every request must carry besides. */
  headers?: Record<string, string>
  /** Where the models are listed, below the base URL. */
  listPath: string
  /** An ending that people give the base URL, and that its clients add themselves. */
  redundantPath?: string
}

export const dialects: Record<DialectName, Dialect> = {
  openai: { listPath: '/models' },
  anthropic: {
    keyHeader: 'x-api-key',
    headers: { 'anthropic-version': '2023-06-01' },
    listPath: '/v1/models',
    redundantPath: '/v1',
  },
  gemini: { keyHeader: 'x-goog-api-key', listPath: '/models' },
  ollama: { listPath: '/api/tags', redundantPath: '/v1' },
}
