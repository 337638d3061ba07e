import assert from "node:assert/strict";
import { test } from "node:test";
import type { Locator } from "playwright-core";
import { button, open, see } from "./browser";
import { api, stage } from "./cluster";
import { work } from "./worker";

test("by keyboard alone, an agent is made and asked, and its refund is found, changed and approved", async (t) => {
  const refunded: unknown[] = [];
  await work(t, { repay: { description: "Pays back.", run: (given) => (refunded.push(given), "repaid") } });
  t.after(() => api("DELETE", "agents/keys/desk"));
  const page = await open(t);
  const { keyboard } = page;
  async function type(target: Locator, keys: string, tab = "Tab") {
    await target.waitFor();
    for (let presses = 0; !(await target.evaluate((element) => element === document.activeElement)); presses++) {
      assert(presses < 40, `${tab} does not reach ${target}`);
      await keyboard.press(tab);
    }
    await keyboard.type(keys);
  }
  const section = (name: string) => page.getByRole("navigation", { name: "Sections" }).getByRole("link", { name });

  await type(page.getByLabel("Token"), `${stage.token}\n`);
  await type(section("Agents"), "\n", "Shift+Tab");
  await type(page.getByRole("link", { name: "New agent" }), "\n");
  await type(page.getByLabel("ID", { exact: true }), "keys/desk");
  await type(page.getByLabel("Tools"), "workers/*\n");
  await type(page.getByLabel("Message", { exact: true }), '/call workers__repay {"usd": 90}\n');
  await page.getByRole("article").waitFor();

  await type(section("Approvals"), "\n", "Shift+Tab");
  await type(page.getByRole("searchbox"), "keys/desk");
  await see(page, "1 found");
  await type(page.getByLabel("Note or reason"), "By keyboard.");
  await type(page.getByRole("button", { name: "Edit…", disabled: false }), "\n");
  await page.getByRole("dialog").waitFor();
  await keyboard.press("ControlOrMeta+A");
  await keyboard.type('{"usd": 9}');
  await type(button(page, "Approve with these"), "\n");
  await see(page, "Approved by deployment. By keyboard.");

  await type(page.getByRole("link", { name: "keys/desk" }), "\n", "Shift+Tab");
  await see(page.locator(".answer.completed"), "repaid");
  assert.deepEqual(refunded, [{ usd: 9 }]);
});
