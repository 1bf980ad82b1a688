import { expect, test } from 'vitest'
import { ImageRegistry } from '../../reconcilers/spec/fields/image-registry.ts'

const isValid = (text) => new RegExp(ImageRegistry.pattern, 'u').test(text)

test('imageRegistry is a host and a path, and nothing that an engine would send to Docker Hub unasked', () => {
  const valid = ['registry.example.com', 'docker.io/team', 'localhost', 'lab:5000/a/b-c_d.e', '10.0.0.1:5000/agents']
  const invalid = ['team', 'team/agents', 'https://a.example', 'a.example/', 'a.example/A', 'a.example/b:1', 'lab:/a']
  expect([...valid, ...invalid].filter(isValid)).toEqual(valid)
})
