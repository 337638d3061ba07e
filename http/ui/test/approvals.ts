import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { button, inspect, open, openAt, see, signIn, visit } from "./browser";
import { api, define, mint, model, reply, stage, until } from "./cluster";
import { work } from "./worker";

const ask = (agent: string, order: string, more = {}) => reply(agent, `/call workers__pay ${JSON.stringify({ order, ...more })}`, `?conversation=${order}`);
const card = (page: Page, text: string) => page.getByRole("article").filter({ hasText: `"${text}"` });

test("approvals", async (t) => {
  const calls = await work(t, { pay: { description: "Pays.", run: () => "paid" } });
  const payer = { model: "test:echo", tools: ["workers/*"], policy: { approval_timeout: 3600 } };
  await Promise.all(["race", "queue", "long"].map((name) => define(`pay/${name}`, payer)));
  t.after(() => api("DELETE", "agents?resources=pay/*"));
  const page = await openAt(t, "approvals?search=pay/race");

  await t.test("whoever loses a race, on another node, is told who won", async (t) => {
    await Promise.all(["denied", "repeated"].map((order) => ask("pay/race", order)));
    const loser = await open(t, stage.nodes.a!.url);
    await visit(loser, "approvals?search=pay/race");
    await signIn(loser, (await mint("tom", { principal: "pay/@tom" })).secret);
    // The loser's list is held at what it first was, as it is between two polls.
    const first = await api("GET", "inbox?search=pay/race");
    await loser.route("**/v1/inbox?search=*", (route) => route.fulfill({ json: first }));
    for (const [order, verdict] of [["denied", "Deny"], ["repeated", "Approve"]] as const) {
      await button(card(page, order), "Approve").click();
      await see(card(page, order).getByRole("status"), "Approved by deployment.");
      await button(card(loser, order), verdict).click();
      await see(card(loser, order), "Your click did nothing. Approved by deployment.");
    }
    await until("both payments", async () => calls.length === 2);
    await loser.unrouteAll();
    await see(loser, "0 found");
    assert.equal(await loser.getByText("Your click did nothing").count(), 2);
    await inspect(loser, "lost-race");
  });

  await t.test("a card keeps its place and its note while others come and go", async () => {
    const { interrupts } = await ask("pay/queue", "z-oldest");
    await ask("pay/queue", "y-read");
    await Promise.all(Array.from({ length: 20 }, (_, n) => ask("pay/queue", `m-${n}`)));
    await page.getByRole("searchbox").fill("pay/queue");
    await see(page, "22 found");
    await see(page.locator(".side .count"), new RegExp(`^${(await api("GET", "inbox")).total}$`));
    await see(page.getByRole("article").first(), "z-oldest");
    await see(card(page, "y-read"), /Asked for deployment at .*It is denied at/);
    await card(page, "y-read").getByLabel("Note or reason").fill("Checked.");
    const place = await button(card(page, "y-read"), "Approve").boundingBox();

    await api("POST", `agents/pay/queue/interrupts/${interrupts[0].id}/deny?conversation=z-oldest`, { reason: "A long reason. ".repeat(40) });
    await Promise.all(["a-new", "b-new"].map((order) => ask("pay/queue", order)));
    await see(card(page, "z-oldest"), "Denied by deployment.");
    await see(page, "23 found");
    assert.deepEqual(await button(card(page, "y-read"), "Approve").boundingBox(), place);
    assert.equal(await card(page, "y-read").getByLabel("Note or reason").inputValue(), "Checked.");
  });

  await t.test("deciding all of the last page does not say that nothing waits", async () => {
    await page.getByRole("link", { name: "Next page" }).click();
    await card(page, "a-new").waitFor();
    for (const each of await page.getByRole("article").all()) await button(each, "Deny").click();
    await see(page, "20 found");
    await button(page, "Clear decided").click();
    await see(page, "20 more waiting on other pages");
    assert.equal(await page.getByRole("article").or(page.locator(".empty")).count(), 0);
  });

  await t.test("a long value hides no other", async () => {
    await ask("pay/long", "long", { body: "Dear customer. ".repeat(2000), total: 99_999 });
    await visit(page, "approvals?search=pay/long");
    await see(card(page, "long"), '"total": 99999');
    assert((await card(page, "long").boundingBox())!.height < 600);
  });

  await t.test("a budget's question does not say that the model reads the note", async () => {
    await define("pay/budget", { model, policy: { budget: { tokens: 1 } } });
    await reply("pay/budget", "Hello");
    await reply("pay/budget", "Hello again");
    await visit(page, "approvals?search=pay/budget");
    await see(page, "Approve to grant");
    await page.getByPlaceholder("not to the model").waitFor();
    await button(page, "Approve: go on").waitFor();
  });
});
