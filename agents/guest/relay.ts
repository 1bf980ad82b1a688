// A forward of the local runtime: a TCP relay from the sandbox's port to wherever its process listens.
// Its arguments have the form of OpenShell's tunnel, so that one check proves either kind ours.
import { connect, createServer } from 'node:net'
import { liveLaunch, recordedNames } from './launch-record.ts'

const [bind, port] = process.argv[process.argv.indexOf('-L') + 1]?.split(':') ?? []

/** Read for each connection: a restarted process listens elsewhere, and another program may have taken a dead one's port. */
const target = (): number | undefined =>
  recordedNames()
    .map(liveLaunch)
    .find((launch) => launch?.port === Number(port))?.listen

createServer({ allowHalfOpen: true }, (client) => {
  const listen = target()
  if (!listen) return void client.destroy()
  const agent = connect({ host: '127.0.0.1', port: listen, allowHalfOpen: true })
  client.on('error', () => agent.destroy()).pipe(agent)
  agent.on('error', () => client.destroy()).pipe(client)
}).listen(Number(port), bind, () => process.stdout.write('listening\n'))
