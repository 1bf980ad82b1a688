import { READ, type Service } from '../preset.ts'

export const wikipedia: Service = {
  hosts: { '*.wikipedia.org': READ, 'www.wikidata.org': READ, 'upload.wikimedia.org': READ },
}
