import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { button, confirm, inspect, open, openAt, see, signIn, visit } from "./browser";
import { api, define, home, reply, stage } from "./cluster";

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

test("a file's edit meets the agent's write, and keeps the bytes that it did not touch", async (t) => {
  await define("files/ledger", { model: "test:echo", tools: ["files"], policy: { allow: ["*"] } });
  const path = "agents/files/ledger/files/stock.csv";
  const stored = async () => Buffer.from(await (await fetch(`${home}/v1/${path}`, { headers: { Authorization: `Bearer ${stage.token}` } })).arrayBuffer()).toString();
  await api("PUT", path, "\uFEFFitem,left\r\nteapot,12\nmug,3\r\n");
  const page = await openAt(t, "agents/files%2Fledger/files?file=stock.csv");
  await button(page, "Edit").click();
  await page.getByLabel("Text").fill("item,left\nteapot,12\nmug,2\n");
  await button(page, "Save").click();
  await see(page.locator(".code"), "mug,2");
  assert.equal(await stored(), "\uFEFFitem,left\r\nteapot,12\nmug,2\r\n");

  await button(page, "Edit").click();
  await page.getByLabel("Text").fill("mine");
  await reply("files/ledger", '/call write_file {"path": "stock.csv", "content": "the agent wrote this"}');
  await button(page, "Save").click();
  await see(page.getByRole("dialog"), "+ the agent wrote this");
  await confirm(page, "Back");
  assert.equal(await stored(), "the agent wrote this");
  assert.equal(await page.getByLabel("Text").inputValue(), "mine");
});

test("an image is uploaded, shown and downloaded", async (t) => {
  await define("files/album", { model: "test:echo" });
  const page = await openAt(t, "agents/files%2Falbum/files");
  const buffer = await page.screenshot({ clip: { x: 0, y: 0, width: 200, height: 60 } });
  await button(page, "Upload").click();
  await page.getByLabel("File", { exact: true }).setInputFiles({ name: "logo.png", mimeType: "image/png", buffer });
  await confirm(page, "Upload");
  await page.getByRole("link", { name: "logo.png" }).click();
  assert.equal(await page.getByRole("img", { name: "logo.png" }).evaluate((image: HTMLImageElement) => image.decode().then(() => image.naturalWidth)), 200);
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name: "Download" }).click()]);
  assert.deepEqual(readFileSync(await download.path()), buffer);
});
