import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFile } from "node:fs/promises";
import { after, type TestContext } from "node:test";
import axe from "axe-core";
import { type Browser, type BrowserContext, chromium, type Locator, type Page } from "playwright-core";
import { home, patience, stage } from "./cluster";

export const desktop = { width: 1280, height: 800 };
export const phone = { width: 390, height: 800 };

let browser: Promise<Browser> | undefined;
after(async () => (await browser)?.close());

async function newDevice(t: TestContext) {
  browser ??= chromium.launch({ executablePath: execFileSync("which", ["chromium"], { encoding: "utf8" }).trim() });
  const device = await (await browser).newContext({ viewport: desktop, reducedMotion: "reduce", permissions: ["clipboard-read", "clipboard-write"] });
  t.after(() => device.close());
  // FRESH_BUNDLE tests the bundle in dist against a daemon that was built before it.
  if (process.env.FRESH_BUNDLE) await device.route(/\/ui\/app\.\w+$/, (route) => route.fulfill({ path: `dist/${route.request().url().split("/").at(-1)}` }));
  return device;
}

/**
 * Opens the dashboard, on a device of its own unless one is given.
 * The test fails if the page throws, breaks its policy, calls another host or puts a token in a URL.
 */
export async function open(t: TestContext, base = home, device?: BrowserContext) {
  const page = await (device ?? (await newDevice(t))).newPage();
  const faults: string[] = [];
  page.setDefaultTimeout(patience);
  page.on("pageerror", (error) => faults.push(String(error)));
  page.on("dialog", (dialog) => faults.push(`a script ran: ${dialog.message()}`));
  page.on("console", (line) => line.type() === "error" && !line.text().startsWith("Failed to load resource") && faults.push(line.text()));
  page.on("request", (request) => (!request.url().replace(/^blob:/, "").startsWith(base) || request.url().includes("wrk_")) && faults.push(request.url()));
  t.after(() => assert.deepEqual(faults, []));
  await page.goto(`${base}/ui`);
  return page;
}

export async function signIn(page: Page, token = stage.token) {
  await page.getByLabel("Token").fill(token);
  await page.keyboard.press("Enter");
  await button(page, "Sign out").waitFor();
  return page;
}

/** Signs in on a new device, and goes to a view. */
export async function openAt(t: TestContext, address: string, token?: string) {
  const page = await open(t);
  await visit(page, address);
  return signIn(page, token);
}

export const button = (within: Pick<Page, "getByRole">, name: string) => within.getByRole("button", { name, exact: true });
export const see = (within: Pick<Page, "getByText">, text: string | RegExp) => within.getByText(text).first().waitFor();
export const visit = (page: Page, address: string) => page.evaluate((hash) => void (location.hash = hash), `#/${address}`);

export const clipboard = (page: Page) => page.evaluate(() => navigator.clipboard.readText());

/** Clicks, and gives the bytes that the browser saves. */
export async function download(page: Page, control: Locator) {
  const [saved] = await Promise.all([page.waitForEvent("download"), control.click()]);
  return readFile(await saved.path());
}

export async function confirm(page: Page, name: string) {
  await button(page.getByRole("dialog"), name).click();
  await page.getByRole("dialog").waitFor({ state: "detached" });
}

/** Holds back the page's requests to an address, until the function that it gives is called. */
export async function holdBack(page: Page, address: string) {
  let release!: () => void;
  const held = new Promise<void>((resolve) => (release = resolve));
  await page.route(address, (route) => held.then(() => route.fallback()));
  return release;
}

/** Runs axe-core on what is shown: light on a desktop, and dark on a phone. SCREENSHOTS names a folder for pictures of it. */
export async function inspect(page: Page, name: string) {
  await page.locator(".loading").first().waitFor({ state: "detached" });
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  const folder = process.env.SCREENSHOTS;
  const looks = [["dark", phone], ...(folder ? ([["light", phone], ["dark", desktop]] as const) : []), ["light", desktop]] as const;
  for (const [colorScheme, viewport] of looks) {
    await Promise.all([page.emulateMedia({ colorScheme }), page.setViewportSize(viewport)]);
    const look = `${name}-${colorScheme}-${viewport.width}`;
    if (folder) await page.screenshot({ path: `${folder}/${look}.png` });
    if ((colorScheme === "dark") !== (viewport === phone)) continue;
    const { violations, overflow, unreachable } = await page.evaluate(async () => ({
      violations: (await (window as unknown as { axe: typeof axe }).axe.run({ resultTypes: ["violations"], preload: false })).violations,
      overflow: document.documentElement.scrollWidth > innerWidth,
      unreachable: [...document.querySelectorAll(".table td:not(:empty)")]
        .filter((cell) => !cell.checkVisibility() || cell.getBoundingClientRect().right > cell.closest(".table")!.getBoundingClientRect().right)
        .map((cell) => cell.textContent),
    }));
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    assert.deepEqual(serious.map(({ id, nodes }) => `${id}: ${nodes[0]?.html} ${nodes[0]?.failureSummary}`), [], look);
    assert(!overflow, `${look} is wider than the screen`);
    assert.deepEqual(unreachable, [], `${look} hides cells of a table`);
  }
}
