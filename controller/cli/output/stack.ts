import { existsSync, readFileSync } from 'node:fs'
import { SourceMap, type SourceMapPayload } from 'node:module'
import { fileURLToPath } from 'node:url'

const FRAME_IN_BUNDLE = /(file:\/\/\S+\/dist\/(?:cli|chunks\/[\w-]+)\.js):(\d+):(\d+)/g

/** Makes the bundle's frames name source files. Node's own support would read the source maps at every start. */
export const withSourceFiles = (stack: string): string =>
  stack.replace(FRAME_IN_BUNDLE, (frame, url: string, line: string, column: string) => {
    const file = new URL(`${url}.map`)
    // An upgrade removes the maps of a watcher that is still running.
    if (!existsSync(file)) return frame
    const map = new SourceMap(JSON.parse(readFileSync(file, 'utf8')) as SourceMapPayload)
    const origin = map.findOrigin(Number(line), Number(column))
    if (!('fileName' in origin)) return frame
    return `${fileURLToPath(new URL(origin.fileName, url))}:${origin.lineNumber}:${origin.columnNumber}`
  })
