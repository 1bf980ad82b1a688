import { READ, type Service, WRITE } from '../preset.ts'

/** A search reads, though it is a POST. */
const searches = (base: string): string[] => [`POST ${base}/rest/api/*/search`, `POST ${base}/rest/api/*/search/*`]

/** Jira Cloud, at a site's own address or, with OAuth, through Atlassian's. */
export const jira: Service = {
  hosts: {
    '*.atlassian.net': [...READ, ...searches('')],
    'api.atlassian.com': [...READ, ...searches('/ex/jira/*')],
    'auth.atlassian.com': ['POST /oauth/token'],
  },
}

export const jiraWrite: Service = { hosts: { ...jira.hosts, '*.atlassian.net': WRITE, 'api.atlassian.com': WRITE } }
