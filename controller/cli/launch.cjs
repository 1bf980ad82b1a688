#!/usr/bin/env node
// The `sandkeeper` program, at the path that services and the Action know.
import('./cli.js')
