import assert from "node:assert/strict";
import { test } from "node:test";
import { button, confirm, inspect, openAt, see, signIn, visit } from "./browser";
import { api, define, mint, reply } from "./cluster";
import { work } from "./worker";

test("cards in a chat", async (t) => {
  const paid: unknown[] = [];
  await work(t, { settle: { description: "Pays.", run: (given) => (paid.push(given), "paid") } });
  await define("cards/payer", { model: "test:echo", tools: ["workers/*"] });
  await define("cards/front", { model: "test:echo", subagents: { payer: { agent: "cards/payer" } } });
  t.after(() => api("DELETE", "agents?resources=cards/*"));
  const settle = (given: object) => `/call workers__settle ${JSON.stringify(given)}`;
  const { token, secret } = await mint("soon gone");
  const page = await openAt(t, "agents/cards%2Fpayer", secret);
  const cards = page.getByRole("article");

  await t.test("deciding one moves none, and it shows its outcome", async () => {
    const { interrupts } = await reply("cards/payer", [190, 99_999, 5].map((usd) => settle({ usd })).join("\n"));
    await cards.nth(2).waitFor();
    assert.deepEqual(await page.locator(".call .status").allInnerTexts(), ["waiting", "waiting", "waiting"]);
    await button(cards.first(), "Approve").click({ trial: true });
    await button(cards.first(), "Approve").hover();
    const places = async () => Promise.all((await cards.all()).map((card) => card.boundingBox()));
    const before = await places();
    await page.mouse.down();
    await page.mouse.up();
    await see(cards.first(), "Approved by deployment.");
    assert.deepEqual(await places(), before);

    await api("POST", `agents/cards/payer/interrupts/${interrupts[1].id}/deny`, { reason: "Too much." });
    await see(cards.nth(1), "Denied by deployment. Too much.");
    assert.deepEqual(await places(), before);
    await inspect(page, "cards");
  });

  await t.test("changed arguments outlast a lapsed token, and are discarded by Back", async () => {
    const box = page.getByLabel("Arguments, as JSON");
    await button(cards.last(), "Edit…").click();
    await box.fill('{"usd": 3}');
    await confirm(page, "Back");
    await button(cards.last(), "Edit…").click();
    assert.deepEqual(JSON.parse(await box.inputValue()), { usd: 5 });
    await box.fill('{"usd": 4}');
    await api("DELETE", `tokens/${token.id}`);
    await see(page, "expired, or was revoked");
    await signIn(page);
    assert.equal(await box.inputValue(), '{"usd": 4}');
    await confirm(page, "Approve with these");
    await page.locator(".answer.completed").waitFor();
    assert.deepEqual(paid, [{ usd: 190 }, { usd: 4 }]);
  });

  await t.test("a subagent's call cannot be approved where its arguments are not shown", async () => {
    const content = settle({ memo: "x".repeat(40_000), usd: 77 });
    await reply("cards/front", `/call subagents__payer ${JSON.stringify({ content })}`);
    await visit(page, "agents/cards%2Ffront");
    await see(cards, "too long to show here");
    await button(cards, "Deny").click({ trial: true });
    for (const name of ["Approve", "Edit…"]) assert(await button(cards, name).isDisabled(), name);
    await cards.getByRole("link", { name: "cards/payer" }).last().click();
    await see(cards, '"usd": 77');
    await button(cards, "Approve").click();
    await see(cards, "Approved by deployment.");
  });
});
