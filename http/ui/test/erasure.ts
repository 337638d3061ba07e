import assert from "node:assert/strict";
import { test } from "node:test";
import { button, confirm, download, inspect, openAt, see } from "./browser";
import { api, define, reply } from "./cluster";

test("a person is exported, and then erased", async (t) => {
  await define("lab/@ines/diary", { model: "test:echo" });
  await reply("lab/@ines/diary", "Dear diary");
  const page = await openAt(t, "erasure");
  await page.getByLabel("Person or org").fill("lab/@inse");
  await button(page, "Export").click();
  await see(page.getByRole("alert"), "nothing of lab/@inse was found");
  await button(page, "Erase").click();
  await page.getByLabel("Type the name again").fill("lab/@inse");
  await confirm(page, "Erase");
  await see(page, "It found no tokens");

  await page.getByLabel("Person or org").fill(" lab/@ines ");
  assert.match(String(await download(page, button(page, "Export"))), /Dear diary/);

  await button(page, "Erase").click();
  await page.getByLabel("Type the name again").fill("lab");
  await page.keyboard.press("Enter");
  await see(page, "Nothing was erased.");
  await api("GET", "agents/lab/@ines/diary");
  await page.getByLabel("Type the name again").fill("lab/@ines");
  await confirm(page, "Erase");
  await see(page, "The erasure of lab/@ines");
  await see(page.getByRole("region", { name: "Erasure" }), /^done$/);
  await see(page.locator(".stats > div").filter({ hasText: "agents" }), /^1$/);
  await assert.rejects(api("GET", "agents/lab/@ines/diary"), /not_found/);

  await page.getByRole("link", { name: "Export and erase" }).click();
  await page.getByRole("region", { name: "Erasure" }).waitFor({ state: "detached" });
  await page.getByRole("row", { name: "done" }).getByRole("link", { name: "lab/@ines" }).click();
  await see(page, "The erasure of lab/@ines");
  await inspect(page, "erasure");
});
