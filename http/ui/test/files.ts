import assert from "node:assert/strict";
import { test } from "node:test";
import { button, confirm, inspect, open, see, signIn, visit } from "./browser";
import { api, reply } from "./cluster";

test("a file is added, edited, read by its agent and deleted", async (t) => {
  await api("PUT", "agents/acme/stock", { model: "test:echo", tools: ["files"] });
  const path = "notes/50% off?.md";
  const page = await signIn(await open(t));
  await visit(page, "agents/acme%2Fstock/files");
  await button(page, "Add a file").click();
  await page.getByLabel("Path").fill(path);
  await page.getByLabel("Text").fill("# Teapots\n\n<b>12</b> left");
  await confirm(page, "Add a file");
  await see(page, path);
  await inspect(page, "files");

  await page.getByRole("link", { name: path }).click();
  await see(page, "<b>12</b> left");
  await inspect(page, "file");
  await button(page, "Edit").click();
  await page.getByLabel("Text").fill("None left");
  await button(page, "Save").click();
  await see(page.locator(".code"), "None left");
  assert.match((await reply("acme/stock", `/call read_file ${JSON.stringify({ path })}`)).text, /None left/);

  await button(page, "Delete").click();
  await confirm(page, "Delete");
  await see(page, "No files");
});
