import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { test } from "node:test";
import { chromium } from "playwright-core";

test("the example's page chats, and shows the conversation again after a reload", async (t) => {
  const server = spawn(process.execPath, ["../chat-example/server.mjs"], {
    env: { ...process.env, PORT: "0" },
    stdio: ["ignore", "pipe", "inherit"],
  });
  t.after(() => server.kill());
  const [address] = String(await once(server.stdout, "data")).match(/http:\S+/);
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath });
  t.after(() => browser.close());

  const page = await browser.newPage();
  const words = "Where is <b>my</b> parcel?";
  await page.goto(address);
  await page.getByLabel("Message").fill(words);
  await page.keyboard.press("Enter");
  await page.locator("li.assistant", { hasText: words }).waitFor();
  await page.locator("ol[aria-busy=false]").waitFor();
  await page.reload();
  await page.locator("li.assistant").waitFor();
  assert.deepEqual(await page.locator("li").allTextContents(), [words, words]);

  // Her token must not read the agent's instructions.
  const { token, urls } = await (await page.request.post(`${address}/token`)).json();
  const headers = { Authorization: `Bearer ${token}` };
  assert.equal((await fetch(`${urls[0]}/v1/agents/shop/support/definition`, { headers })).status, 403);
});
