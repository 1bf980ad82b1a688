// The page in a real Chromium.
import { beforeEach, expect, test } from 'vitest'
import { cardOf, CHROMIUM, NO_CHROMIUM, openPage } from '../support/browser.ts'
import { health, serve } from '../support/net.ts'
import { echo, RANGES, testProject } from '../support/project.ts'
import { publishFleet } from '../support/published-fleet.ts'
import { repositoryFor } from '../support/repository.ts'
import { standInProject } from '../support/stand-in-project.ts'
import { until } from '../support/until.ts'
import { startServingWatcher, startUi } from '../support/web.ts'

const HTML = '<img src=x onerror=alert(1)><b id=injected>bold</b>'
const PHONE = { width: 360, height: 740 }

beforeEach(({ skip }) => skip(!CHROMIUM, NO_CHROMIUM))

const see = (within, text) => within.getByText(text).first().waitFor()
const open = (page, tab) => page.getByRole('navigation', { name: 'Sandbox' }).getByRole('link', { name: tab }).click()
const namesOn = (page) => page.locator('[data-sandbox] h3').allTextContents()
const expectNames = (page, names) => expect.poll(() => namesOn(page), { timeout: 60_000 }).toEqual(names)
const isTooWide = (page) => page.evaluate(() => document.documentElement.scrollWidth > innerWidth)
const colourOf = (locator) =>
  locator.evaluate((element) =>
    getComputedStyle(element)
      .backgroundColor.match(/[\d.]+/g)
      .map(Number),
  )

test.each(['the watcher', 'ui'])(
  'from %s, a killed agent turns red and green again without a reload',
  async (server) => {
    const p = testProject()
    p.declare(echo('a'), echo('b'))
    const watcher = await startServingWatcher(p)
    await until(async () => (await watcher.get('/readyz')).ok)
    const page = await openPage((server === 'ui' ? await startUi(p) : watcher).url)
    await see(page, 'Every sandbox is Ready')
    // Noted in the page as it happens, so that a slow test misses nothing, and a reload would lose it all.
    await page.evaluate(() => {
      const seen = (window.seen = [])
      const note = () => {
        const card = document.querySelector('[data-sandbox="a"]')
        if (!card) return
        const { textContent: state } = card.querySelector('.state')
        const [red, green] = getComputedStyle(card.querySelector('.state')).backgroundColor.match(/[\d.]+/g)
        const why = card.querySelector('.news')?.textContent
        if (seen.at(-1)?.state !== state) seen.push({ state, why, colour: +red > +green ? 'red' : 'green' })
      }
      new MutationObserver(note).observe(document.body, { subtree: true, childList: true, characterData: true })
      note()
    })
    process.kill((await health(p.registry().a.ports.api)).pid, 'SIGKILL')
    await until(() => page.evaluate(() => window.seen.length >= 3))
    expect(await page.evaluate(() => window.seen)).toMatchObject([
      { state: 'Ready', colour: 'green' },
      { state: 'Degraded', colour: 'red', why: expect.stringContaining('The agent is not running') },
      { state: 'Ready', colour: 'green' },
    ])

    await cardOf(page, 'a').click()
    await page.getByRole('img', { name: '1 outage' }).waitFor()
    await page.getByRole('img', { name: '1 restart' }).waitFor()
    expect(await page.locator('.layers strong').allTextContents()).toEqual([
      'Sandbox',
      'Exec',
      'Agent',
      'Forwards',
      'Marker',
    ])
    const { api } = (await p.status('a')).urls
    expect(await page.getByRole('link', { name: api }).getAttribute('href')).toBe(api)
  },
)

test('a label, a log line, an error and a change that hold HTML show as text', async () => {
  const p = testProject()
  const fleet = (spec) => p.declare(echo('a', spec, { note: HTML }))
  fleet({})
  const page = await openPage((await startServingWatcher(p)).url)
  const expectText = async (within) => {
    await see(within, HTML)
    expect(await page.locator('#injected, main img').count()).toBe(0)
  }
  await expectText(cardOf(page, 'a', 'Ready').locator('.chip'))

  await cardOf(page, 'a').getByRole('link', { name: 'a', exact: true }).click()
  await open(page, 'Logs')
  await see(page.getByRole('log'), 'echo agent a is listening')
  await p.sh('a', `echo '${HTML}' >> $R/run/sandkeeper-agent/api.log`)
  await expectText(page.getByRole('log'))

  fleet({ env: { NOTE: HTML } })
  await open(page, 'Events')
  await expectText(page.locator('.events ins'))

  fleet({ [HTML]: true })
  await page.getByRole('link', { name: 'Fleet', exact: true }).click()
  await expectText(page.getByRole('list', { name: 'Faults' }))
})

test('the commit in force, a refused one, a halted rollout, the change that waits, and a pin', async () => {
  const p = testProject({
    hostSpec: { runtime: 'local', portRanges: RANGES, rollout: { first: { stage: 'canary' }, soak: '1h' } },
  })
  const repository = await repositoryFor(p)
  const push = async (env) => {
    p.declare(echo('canary', { env }, { stage: 'canary' }), echo('rest', { env }))
    return (await repository.commit()).slice(0, 8)
  }
  const good = await push({ MODE: 'old' })
  const page = await openPage((await startServingWatcher(p, '0', ...repository.pull, '--poll', '1s')).url)
  await see(page, 'Every sandbox is Ready')
  await see(page, `${good} in force`)

  await see(page, `Commit ${await push('not a mapping')} was refused`)
  await see(page, `${good} in force`)

  await push({ MODE: 'new', NODE_OPTIONS: '--no-such-option' })
  await see(page.getByRole('list', { name: 'Faults' }), 'The rollout is halted at canary')
  await see(cardOf(page, 'canary', 'Stalled'), 'The spec was rolled back')
  const rollout = page.getByRole('region', { name: 'Rollout' })
  expect(await rollout.locator('.stage').allTextContents()).toEqual(['First failed', 'Stage 2 waiting'])
  await rollout.getByRole('link', { name: 'canary' }).click()
  await see(page.locator('.command'), 'sandkeeper events canary')

  await page.goto(`${new URL(page.url()).origin}/sandboxes/rest/plan`)
  await see(page, 'waits for the rollout')
  await see(page.locator('del'), '- env.MODE: "old"')
  await see(page.locator('ins'), '+ env.MODE: "new"')

  await page.getByRole('link', { name: 'Fleet', exact: true }).click()
  const mended = await push({ MODE: 'new' })
  await see(rollout, 'soak ends in')
  expect((await p.run('pin', mended)).exitCode).toBe(0)
  await see(page, 'pinned')
  await page.getByRole('link', { name: 'Events' }).click()
  await see(page, 'the rollout has resumed')
})

test('filters and views have URLs, and work by keyboard, on a phone, and in both themes', async () => {
  const p = testProject({ env: { KEY: 'a-key-of-the-test' } })
  p.declare(
    echo('a', {}, { team: 'red' }),
    echo('b', { running: false }, { team: 'red', long: 'x'.repeat(200) }),
    echo('c', { env: { KEY: { fromEnv: 'MISSING' } } }),
  )
  const { url } = await startServingWatcher(p)
  const page = await openPage(url, { colorScheme: 'dark' })
  await cardOf(page, 'a', 'Ready').waitFor()
  await cardOf(page, 'b', 'Stopped').waitFor()
  await see(cardOf(page, 'c'), 'MISSING')
  await expectNames(page, ['c', 'a', 'b'])
  await expect.poll(() => page.title()).toBe('(1) Fleet · sandkeeper')

  await page.getByLabel('Filter by label').selectOption('team=red')
  await page.getByRole('button', { name: 'Stopped' }).press('Enter')
  await expectNames(page, ['b'])
  expect(page.url()).toBe(`${url}/?state=Stopped&label=team%3Dred`)
  await page.reload()
  await expectNames(page, ['b'])
  await page.goBack()
  await expectNames(page, ['a', 'b'])

  await page.goto(url)
  await cardOf(page, 'a').waitFor()
  await until(
    async () => (await page.keyboard.press('/'), page.evaluate(() => document.activeElement.type === 'search')),
  )
  await page.keyboard.type('xxx')
  await expectNames(page, ['b'])
  for (const key of ['Tab', 'Enter']) await page.keyboard.press(key)
  await page.getByRole('heading', { name: 'b', level: 1 }).waitFor()
  await until(() => page.evaluate(() => document.activeElement.tagName === 'MAIN'))
  // Past the way back, two labels and the overview.
  for (const key of ['Tab', 'Tab', 'Tab', 'Tab', 'Tab', 'Enter']) await page.keyboard.press(key)
  await see(page, 'No step is pending')
  expect(page.url()).toBe(`${url}/sandboxes/b/plan`)

  await page.setViewportSize(PHONE)
  for (const [path, text] of [
    ['/', 'attention'],
    ['/events', 'create the sandbox'],
    ['/sandboxes/b', 'Conditions'],
    ['/sandboxes/a/logs', 'is listening'],
    ['/sandboxes/c', 'sandkeeper doctor'],
    ['/sandboxes/gone', 'There is no sandbox "gone"'],
  ]) {
    await page.goto(url + path)
    await see(page, text)
    expect(await isTooWide(page), path).toBe(false)
  }

  const isDark = async () => (await colourOf(page.locator('body')))[0] < 128
  expect(await isDark()).toBe(true)
  for (const theme of ['system', 'dark']) await page.getByRole('button', { name: `Theme: ${theme}` }).click()
  await page.reload()
  await page.getByRole('button', { name: 'Theme: light' }).waitFor()
  expect(await isDark()).toBe(false)
})

test('the page asks for its token, keeps it out of the URL, and says when it has lost the server', async () => {
  const token = 'a+token/of-the-test=0123456789'
  const p = testProject({ env: { SANDKEEPER_UI_TOKEN: token } })
  const ui = await startUi(p, '0.0.0.0:0')
  const page = await openPage(ui.url)
  const signIn = async (value) => (await page.getByLabel('Token').fill(value), page.keyboard.press('Enter'))
  await signIn('wrong')
  await see(page, 'The server refused that token.')
  await signIn(token)
  await see(page, 'There are no sandboxes')
  await page.getByRole('button', { name: 'Sign out' }).click()
  await see(page, 'This page needs a token')

  await page.goto(`${ui.url}/events#token=${token}`)
  await see(page, 'No events yet')
  expect([page.url(), await page.context().cookies()]).toEqual([`${ui.url}/events`, []])

  const lost = page.getByRole('alert').filter({ hasText: 'Lost the server' })
  // A server that is frozen closes no connection.
  ui.child.kill('SIGSTOP')
  await lost.waitFor().finally(() => ui.child.kill('SIGCONT'))
  await lost.waitFor({ state: 'detached' })
  const { stdout, stderr } = await ui.stop()
  expect(stdout + stderr).not.toContain(token)
  await lost.waitFor()
  await startUi(p, `0.0.0.0:${ui.port}`)
  await lost.waitFor({ state: 'detached' })
})

test('a tab that is hidden lets go of the log, and takes it up again when it is shown', async () => {
  const p = testProject()
  p.declare(echo('a'))
  await p.apply()
  const page = await openPage(`${(await startUi(p)).url}/sandboxes/a/logs`)
  await see(page.getByRole('log'), 'is listening')
  const setHidden = (value) =>
    page.evaluate((value) => {
      Object.defineProperty(document, 'hidden', { value, configurable: true })
      document.dispatchEvent(new Event('visibilitychange'))
    }, value)
  await Promise.all([page.waitForEvent('requestfailed', (sent) => sent.url().includes('/logs')), setHidden(true)])
  await p.sh('a', 'echo meanwhile >> $R/run/sandkeeper-agent/api.log')
  await setHidden(false)
  await see(page.getByRole('log'), 'meanwhile')
  expect(await page.getByRole('log').textContent()).toBe('echo agent a is listening\nmeanwhile\n')
})

test('denied requests, each with the line that would allow it', async () => {
  const { p } = await standInProject()
  const server = await serve(() => [200, {}])
  p.declare(echo('a'))
  await p.apply()
  const target = `host.openshell.internal:${server.port}`
  await p.run('exec', 'a', '--', 'curl', '--silent', `http://${target}/`)
  await server.close()
  const [{ allow }] = (await p.json('logs', 'a', '--denied')).denials
  const page = await openPage(`${(await startUi(p)).url}/sandboxes/a/denied`)
  await see(page.getByRole('row', { name: target }), allow)
})

test('1,000 sandboxes fit in the map, show the broken first, come in pages, and can be searched', async () => {
  const p = testProject()
  await publishFleet(p, 1000)
  const page = await openPage((await startUi(p)).url, { viewport: PHONE })
  await see(page, '4 sandboxes need attention')
  expect((await namesOn(page)).slice(0, 5)).toEqual(['agent-7', 'agent-257', 'agent-507', 'agent-757', 'agent-0'])
  await page.getByRole('button', { name: 'All 1,000' }).waitFor()
  const counts = async () => [await page.locator('.map a').count(), (await namesOn(page)).length]
  expect([await counts(), await isTooWide(page)]).toEqual([[1000, 60], false])
  await page.getByRole('button', { name: 'Show more (940 left)' }).click()
  await page.getByRole('button', { name: 'Show more (880 left)' }).waitFor()
  expect(await counts()).toEqual([1000, 120])
  await page.getByLabel('Filter by label').selectOption('team=t9')
  await page.getByLabel('Search', { exact: true }).fill('agent-99')
  await expectNames(page, ['agent-99', 'agent-999'])
})
