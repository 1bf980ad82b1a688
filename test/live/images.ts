import { existsSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'

const BASE_IMAGE = 'docker.io/library/node:26-bookworm-slim'
const BASE_ARCHIVE = 'node-base.tar'

/** The name of the image in SANDKEEPER_LIVE_HERMES_IMAGE. */
export const HERMES_UPSTREAM_IMAGE = 'docker.io/nousresearch/hermes-agent:v1.0.8'

/** Empties an engine's storage if its images were built on another base, or trust another authority. */
export function dropStaleImages(storage, cache, ca) {
  const record = join(storage, 'lab.inputs')
  const inputs = [join(cache, BASE_ARCHIVE), ca].map((file) => statSync(file).mtimeMs).join()
  if (existsSync(record) && readFileSync(record, 'utf8') === inputs) return
  rmSync(storage, { recursive: true, force: true })
  mkdirSync(storage)
  writeFileSync(record, inputs)
}

export const hasImage = async (engine, tag) => !(await engine(['image', 'inspect', tag], { reject: false })).failed

/** Gives the engine the agents' base images: the one that bases.sh has prepared, and Hermes's upstream image. */
export async function addBases(engine, cache, ca) {
  if (!(await hasImage(engine, BASE_IMAGE))) {
    const imported = 'localhost/node-base:1'
    await engine(['import', join(cache, BASE_ARCHIVE), imported])
    await buildTrustingImage(engine, BASE_IMAGE, imported, ca, [
      'ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin',
      'ENV PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels npm_config_offline=true npm_config_cache=/npm-cache',
      'CMD ["node"]',
    ])
  }
  const archive = process.env.SANDKEEPER_LIVE_HERMES_IMAGE
  if (archive && !(await hasImage(engine, HERMES_UPSTREAM_IMAGE))) {
    await engine(['load', '--input', archive])
    // Hermes's Dockerfile keeps none of this image's variables, so pip's offline source is set in a file.
    await buildTrustingImage(engine, HERMES_UPSTREAM_IMAGE, HERMES_UPSTREAM_IMAGE, ca, [
      `COPY --from=${BASE_IMAGE} /wheels/distro-* /wheels/`,
      "RUN printf '[global]\\nno-index = true\\nfind-links = /wheels\\n' >/etc/pip.conf",
    ])
  }
}

/** Builds `tag` from `base`, with the certificate authority in the file `ca` among its trusted ones. */
async function buildTrustingImage(engine, tag, base, ca, instructions = []) {
  const lines = [
    `FROM ${base}`,
    ...instructions,
    `COPY ${basename(ca)} /usr/local/share/ca-certificates/lab.crt`,
    'RUN update-ca-certificates',
  ]
  const dockerfile = lines.join('\n')
  await engine(['build', '--tag', tag, '--file', '-', dirname(ca)], { stdin: 'pipe', input: dockerfile })
}

/** Without its tag an image is built anew, from the layers that remain. Hermes's takes minutes even then, and is kept. */
export async function forgetAgentImages(engine) {
  const { stdout } = await engine(['images', '--format', '{{.Repository}}:{{.Tag}}'])
  const tags = stdout.split('\n').filter((tag) => /^(localhost\/)?sandkeeper\/(?!hermes:)/.test(tag))
  if (tags.length > 0) await engine(['rmi', '--no-prune', ...tags])
}
