// The entry point for the one call that every pass makes. Its bundle is a fraction of the whole helper's.
import { answer } from './answer.ts'
import { inspect } from './inspect.ts'

answer<'inspect'>(({ request }) => inspect(request))
