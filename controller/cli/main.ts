import { withSourceFiles } from './output/stack.ts'
import { guardOutput } from './output/streams.ts'
import { createProgram } from './program.ts'

process.on('uncaughtExceptionMonitor', (error: unknown) => {
  if (error instanceof Error && error.stack) error.stack = withSourceFiles(error.stack)
})
guardOutput()
void createProgram().parseAsync()
