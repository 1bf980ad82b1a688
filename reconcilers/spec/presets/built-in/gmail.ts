import { READ, type Service, WRITE } from '../preset.ts'

/** The Gmail API's reads, and the refresh of its tokens. */
export const gmail: Service = { hosts: { 'gmail.googleapis.com': READ, 'oauth2.googleapis.com': ['POST /token'] } }

export const gmailWrite: Service = { hosts: { ...gmail.hosts, 'gmail.googleapis.com': WRITE } }

/** OpenShell cannot look into IMAP or SMTP, so it neither limits them to reading nor swaps a placeholder in them. */
export const gmailImap: Service = { hosts: { 'imap.gmail.com:993': 'tunnel', 'smtp.gmail.com:465': 'tunnel' } }
