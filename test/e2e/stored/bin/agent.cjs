#!/usr/bin/env node
// Replaces Hermes and OpenClaw in the stored fleets: it answers every probe. With STORED_LAUNCH, it also writes the
// launch record that a release wrote for its own process, with this process's identity in it.
const { readFileSync, writeFileSync } = process.getBuiltinModule('node:fs')
const { createServer } = process.getBuiltinModule('node:http')

const { STORED_LAUNCH, API_SERVER_PORT } = process.env
const portIndex = process.argv.indexOf('--port')
const port = STORED_LAUNCH ? 0 : Number(portIndex > 0 ? process.argv[portIndex + 1] : API_SERVER_PORT)

const server = createServer((_, response) => response.end(JSON.stringify({ pid: process.pid })))
server.listen(port, '127.0.0.1', () => {
  if (!STORED_LAUNCH) return
  const { path, record } = JSON.parse(STORED_LAUNCH)
  const stat = readFileSync('/proc/self/stat', 'utf8')
  const identity = {
    pid: process.pid,
    startTime: stat.slice(stat.lastIndexOf(')') + 2).split(' ')[19],
    bootId: readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim(),
    uid: process.getuid(),
    listen: server.address().port,
    uptime: process.getBuiltinModule('node:os').uptime(),
  }
  writeFileSync(path, JSON.stringify({ ...record, ...identity }), { mode: 0o444 })
})
