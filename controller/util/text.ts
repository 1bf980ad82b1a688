import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js'

/** Decodes UTF-8, or the UTF-16 that a byte order mark announces, as the Encoding Standard does. */
export const decodeText = (bytes: Buffer): string => legacyHookDecode(bytes, 'utf-8')
