import type { Service } from '../preset.ts'
import { arxiv } from './arxiv.ts'
import { github, githubWrite } from './github.ts'
import { gmail, gmailImap, gmailWrite } from './gmail.ts'
import { huggingface, huggingfaceInference } from './huggingface.ts'
import { jira, jiraWrite } from './jira.ts'
import { outlook, outlookWrite } from './outlook.ts'
import { weather } from './weather.ts'
import { wikipedia } from './wikipedia.ts'

/** A service's narrowest preset comes first, since `logs --denied` names the first that admits a request. */
export const SERVICES: Record<string, Service> = {
  arxiv,
  github,
  'github-write': githubWrite,
  gmail,
  'gmail-write': gmailWrite,
  'gmail-imap': gmailImap,
  huggingface,
  'huggingface-inference': huggingfaceInference,
  jira,
  'jira-write': jiraWrite,
  outlook,
  'outlook-write': outlookWrite,
  weather,
  wikipedia,
}
