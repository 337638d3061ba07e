// Signs in at oauth-provider.js in Chromium, from one of Wardrik's links. It prints "midway" at the
// provider's password form and waits for a line, and at last prints the heading of Wardrik's page.
import { once } from "node:events";
import { chromium } from "playwright-core";

const [executablePath, link, user] = process.argv.slice(2);

// The provider's pages ask for a font from the internet, and a test stays on loopback.
const args = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
const browser = await chromium.launch({ executablePath, args });
try {
  const context = await browser.newContext();
  context.setDefaultTimeout(60_000);
  const ours = await context.newPage();
  await ours.goto(link);
  if ((await ours.locator("main").evaluate((main) => getComputedStyle(main).borderRadius)) === "0px") {
    throw new Error("the page's own policy blocks its style");
  }

  let theirs = ours;
  if (link.includes("/device/")) {
    [theirs] = await Promise.all([context.waitForEvent("page"), ours.getByRole("link").click()]);
    await theirs.getByRole("button", { name: "Continue" }).click();
  } else {
    await ours.getByRole("link").click();
  }
  await theirs.locator("[name=login]").fill(user);
  await theirs.locator("[name=password]").fill("anything");

  console.log("midway");
  await once(process.stdin, "data");
  process.stdin.destroy();

  await theirs.getByRole("button", { name: "Sign-in" }).click();
  await theirs.getByRole("button", { name: "Continue" }).click();
  console.log(await ours.locator("main:has(.brand):not(.enter_code, .confirm) h1").textContent());
} finally {
  await browser.close();
}
