import assert from "node:assert/strict";
import { test } from "node:test";
import { button, confirm, inspect, open, see, signIn, visit } from "./browser";
import { api, define, model, reply } from "./cluster";
import { deferred, shop, work } from "./worker";

test("work that is handed on", async (t) => {
  const refunded: unknown[] = [];
  await work(t, {
    export_orders: { description: "Exports every order.", readOnly: true, run: () => deferred },
    lookup_order: shop.lookup_order!,
    refund: { description: "Pays an order back.", run: (given) => (refunded.push(given), "sent") },
  });
  await define("lab/billing", { model, tools: ["workers/*"] });
  await define("lab/front", {
    model: "test:echo",
    tools: ["workers/*"],
    tool_options: { "workers/export_orders": { timeout: 600 } },
    policy: { deny: ["nosuch/tool"] },
    subagents: { billing: { agent: "lab/billing" } },
  });
  const page = await signIn(await open(t));

  await t.test("a subagent's call shows its chain, and is approved with other arguments", async () => {
    await reply("lab/front", '/call subagents__billing {"content": "Refund A-5."}');
    await visit(page, "agents/lab%2Ffront");
    await see(page.locator(".notice.warn"), "nosuch/tool");
    await see(page.getByRole("list", { name: "Delegated through" }), "lab/billing");
    await inspect(page, "chain");
    await button(page, "Edit…").click();
    await page.getByLabel("Arguments, as JSON").fill("null");
    await button(page, "Approve with these").click();
    await see(page.getByRole("dialog").getByRole("alert"), "arguments: must not be null");
    await page.getByLabel("Arguments, as JSON").fill('{"order": "A-5", "usd": 1, "usd": 2}');
    await button(page, "Approve with these").click();
    await see(page.getByRole("dialog").getByRole("alert"), "usd");
    await page.getByLabel("Arguments, as JSON").fill('{"order": "A-5", "usd": 20}');
    await confirm(page, "Approve with these");
    await see(page.locator(".outcome.good"), "It runs with the arguments above");
    const decided = await page.getByRole("article", { name: "Approved: " }).innerText();
    assert.deepEqual(decided.match(/"usd": \d+/g), ['"usd": 20']);
    assert.doesNotMatch(decided, /Needs approval/);
    await page.locator(".answer.completed").waitFor();
    assert.deepEqual(refunded, [{ order: "A-5", usd: 20 }]);
  });

  await t.test("the run is a tree", async () => {
    await visit(page, "agents/lab%2Ffront/runs");
    await page.locator("a.opener").click();
    await button(page, "subagents/billing").click();
    const child = page.getByRole("list", { name: "The run of lab/billing" });
    await see(child, "workers/refund");
    await see(child, /\$0\.00\d+/);
    await inspect(page, "tree");
    assert.deepEqual(await page.locator(".facts dd:not(.hint)").allInnerTexts(), ["$0.00", "$0.00"], "a parent's spend is its own");
    await page.getByRole("link", { name: "lab/billing" }).click();
    await see(page, "a run of lab/front");
  });

  await t.test("a call that awaits its result is given one, or stopped", async () => {
    const start = () => api("POST", "agents/lab/front/messages?conversation=export", { content: "/call workers__export_orders {}" });
    await start();
    await visit(page, "agents/lab%2Ffront?conversation=export");
    await see(page, "awaits its result");
    await button(page, "Post a result").waitFor();
    await inspect(page, "awaited");
    await button(page, "Post a result").click();
    await page.getByLabel("Result", { exact: true }).fill("1,204 rows");
    await confirm(page, "Post a result");
    await see(page.locator(".answer.completed"), "1,204 rows");
    await button(page, "Stop waiting").waitFor({ state: "detached" });
    await start();
    await button(page, "Stop waiting").click();
    await confirm(page, "Stop waiting");
    await see(page.locator(".call"), /^error$/);
  });
});
