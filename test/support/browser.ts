import { existsSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { chromium } from 'playwright-core'
import { expect, onTestFinished } from 'vitest'

const onPath = (name) => (process.env.PATH ?? '').split(delimiter).map((folder) => join(folder, name))

export const CHROMIUM =
  process.env.SANDKEEPER_TEST_CHROMIUM ?? ['chromium', 'chromium-browser'].flatMap(onPath).find(existsSync)
export const NO_CHROMIUM = 'there is no chromium on PATH, and SANDKEEPER_TEST_CHROMIUM is not set'

/** Keeps Chromium from looking up any name of its own. */
const args = ['--disable-gpu', '--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1']

/**
 * Opens a URL in Chromium for the current test, and gives Playwright's page. `options` are those of its context. The
 * test fails if the page throws, breaks its security policy, opens a dialog, or asks another origin.
 *
 *     const page = await openPage(`http://127.0.0.1:${watcher.log()[0].listen.port}/`)
 *     await page.getByText('The rollout is halted at canary').waitFor()
 */
export async function openPage(url, options = {}) {
  if (!CHROMIUM) throw new Error(NO_CHROMIUM)
  const browser = await chromium.launch({ executablePath: CHROMIUM, args })
  const faults = []
  onTestFinished(async () => {
    await browser.close()
    expect(faults).toEqual([])
  })
  const page = await browser.newPage(options)
  // It only guards against a hang.
  page.setDefaultTimeout(90_000)
  page.on('pageerror', (error) => faults.push(error.message))
  page.on('dialog', (dialog) => (faults.push(`dialog: ${dialog.message()}`), dialog.dismiss()))
  page.on('console', (line) => /Content Security Policy|Trusted/.test(line.text()) && faults.push(line.text()))
  page.on('request', (sent) => new URL(sent.url()).origin === new URL(url).origin || faults.push(sent.url()))
  await page.goto(url)
  return page
}

/** A sandbox's card in the fleet view. With `state`, only while it is in that state. */
export const cardOf = (page, name, state?) =>
  page.locator(`[data-sandbox="${name}"]${state ? `:has(.state:text-is("${state}"))` : ''}`)
