import { onTestFinished } from 'vitest'
import { startStandIn } from '../stand-in/index.ts'
import { RANGES, testProject } from './project.ts'

/** A stand-in and a project on it, both for the current test alone. */
export async function standInProject(options?, variables = {}) {
  const os = await startStandIn(options)
  onTestFinished(os.close)
  return { os, p: testProject({ env: { ...os.env, ...variables }, hostSpec: { portRanges: RANGES } }) }
}
