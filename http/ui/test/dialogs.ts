import assert from "node:assert/strict";
import { test } from "node:test";
import { button, confirm, holdBack, openAt, see, visit } from "./browser";
import { api, define, reply } from "./cluster";

test("a dialog", async (t) => {
  await define("ask/first", { model: "test:echo" });
  for (const name of ["one", "two"]) await reply("ask/first", `Said in ${name}`, `?conversation=${name}`);
  t.after(() => api("DELETE", "agents/ask/first"));
  const page = await openAt(t, "agents/ask%2Ffirst?conversation=one");
  const dialog = page.getByRole("dialog");

  await t.test("does not go along to another conversation", async () => {
    await button(page, "Clear").click();
    await dialog.waitFor();
    await visit(page, "agents/ask%2Ffirst?conversation=two");
    await see(page, "Said in two");
    await button(page, "Clear").waitFor();
    assert.equal(await dialog.count(), 0);
  });

  await t.test("stays while it is busy, so that its refusal is seen", async () => {
    await page.route("**/conversation?*", (route) => route.fulfill({ status: 409, json: { error: { type: "conflict", message: "it is running" } } }));
    const release = await holdBack(page, "**/conversation?*");
    await button(page, "Clear").click();
    await button(dialog, "Clear").click();
    await dialog.getByRole("button", { name: "Back", disabled: true }).waitFor();
    for (let presses = 0; presses < 3; presses++) await page.keyboard.press("Escape");
    release();
    await see(dialog, "it is running");
    await page.keyboard.press("Escape");
    await dialog.waitFor({ state: "detached" });
  });

  await t.test("keeps what was typed through Escape, and opens again after a reload", async () => {
    await visit(page, "agents/ask%2Ffirst/triggers");
    await button(page, "Add a trigger").click();
    await page.getByLabel("Name").fill("later");
    await page.getByLabel("Fires").selectOption("at");
    await page.getByLabel("At, in your time zone").fill("2099-01-01T09:00");
    await page.keyboard.press("Escape");
    await dialog.waitFor({ state: "detached" });
    await button(page, "Add a trigger").click();
    await page.getByLabel("Prompt").fill("Look again.");
    await page.reload();
    await confirm(page, "Add a trigger");
    await see(page, "Once, at");
    await page.reload();
    await see(page, "Look again.");
    assert.equal(await dialog.count(), 0);
  });
});
