import assert from "node:assert/strict";
import { test } from "node:test";
import { button, confirm, download, inspect, openAt, see, visit } from "./browser";
import { define, model, reply } from "./cluster";

test("a model call shows what it was sent, a conversation is forked after its run, and its agent is exported", async (t) => {
  await define("lab/scribe", { model, instructions: "Be <b>brief</b>." });
  const { run } = await reply("lab/scribe", "The first question");
  await reply("lab/scribe", "The second question");
  await define("lab/scribe", { model, instructions: "Be long." });
  const page = await openAt(t, `agents/lab%2Fscribe/runs?run=${run}`);
  await button(page, model).click();
  const sent = page.getByRole("region", { name: "What it was sent" });
  await sent.getByText("Instructions").click();
  await see(sent.locator(".code"), "Be <b>brief</b>.");
  await see(sent, "The first question");
  await inspect(page, "sent");

  await button(page, "Fork from here").click();
  await page.getByLabel("New conversation").fill("second-try");
  await confirm(page, "Fork from here");
  await see(page.locator(".standing"), "second-try");
  await see(page, "How can I help");
  assert.deepEqual(await page.locator(".bubble").allInnerTexts(), ["The first question"]);

  await visit(page, `agents/lab%2Fscribe/runs?conversation=second-try&run=${run}`);
  await see(page, "This run came with a fork or an import");
  await button(page, "Fork from here").waitFor();

  await page.getByRole("link", { name: "Definition" }).click();
  assert.match(String(await download(page, button(page, "Export agent"))), /Be long/);
});
