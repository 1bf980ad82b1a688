import { READ, type Service } from '../preset.ts'

export const arxiv: Service = { hosts: { 'arxiv.org': READ, 'export.arxiv.org': READ } }
