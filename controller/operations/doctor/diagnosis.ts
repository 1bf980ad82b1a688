import type { Problem } from '../../../reconcilers/model/problem.ts'

/** One thing that `doctor` looked at. Anything but `ok` names the next command. */
export interface Diagnosis {
  check: string
  status: 'ok' | 'warning' | 'error'
  message: string
  next?: string
}

export const fine = (check: string, message: string): Diagnosis => ({ check, status: 'ok', message })

export const faulty = (check: string, { severity, message, next }: Problem, fallback?: string): Diagnosis => ({
  check,
  status: severity,
  message,
  next: next ?? fallback,
})
