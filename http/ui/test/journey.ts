import assert from "node:assert/strict";
import { test } from "node:test";
import { button, confirm, inspect, open, see, signIn, visit } from "./browser";
import { api, model, stage } from "./cluster";
import { shop, work } from "./worker";

test("under a prefix, an agent is created, asked, approved and moved, and outlives its node", async (t) => {
  const calls = await work(t, shop);
  const page = await signIn(await open(t, stage.prefixed));
  const chat = page.getByRole("log");
  const say = (text: string) => page.getByLabel("Message", { exact: true }).fill(text).then(() => page.keyboard.press("Enter"));
  const answers = (n: number) => page.locator(".answer.completed").nth(n - 1).waitFor();
  const card = (node: string) => page.getByRole("article", { name: `Node ${node}` });
  let owner = "";

  await t.test("create", async () => {
    await page.getByRole("link", { name: "Agents", exact: true }).click();
    await page.getByRole("link", { name: "New agent" }).click();
    await page.getByLabel("ID", { exact: true }).fill("acme/support");
    await button(page, "Create agent").click();
    await see(page.locator(".field", { has: page.locator("[name=agent]") }), "already an agent");

    await page.getByLabel("ID", { exact: true }).fill("abc/desk");
    await page.getByLabel("Model").fill(model);
    await page.getByLabel("Tools").fill("workers/*");
    await page.getByLabel("Policy").fill('{"budget": {"usd": "five"}}');
    await button(page, "Create agent").click();
    await see(page.locator(".field", { has: page.locator("[name=policy]") }), "policy.budget.usd");
    await inspect(page, "refused");
    await page.getByLabel("Policy").fill("");
    await button(page, "Create agent").click();
    await see(chat, "No messages yet");
  });

  await t.test("chat and approve", async () => {
    await say("Hello");
    await see(chat, "How can I help");
    await say("Please refund order A-7.");
    await button(chat, "Approve").waitFor();
    assert.deepEqual(calls, ["lookup_order"]);
    await chat.getByLabel("Note or reason").fill("Go ahead.");
    await button(chat, "Approve").dblclick();
    await answers(2);
    await chat.getByRole("table").waitFor();
    assert.deepEqual(calls, ["lookup_order", "refund"]);
  });

  await t.test("cancel", async () => {
    await say("Please refund order A-8.");
    await see(chat.getByRole("article").nth(1), "A-8");
    await button(page, "Cancel run").click();
    await page.locator(".answer.cancelled").waitFor();
  });

  await t.test("move", async () => {
    owner = (await api("GET", "agents/abc/desk")).node === "a" ? "b" : "a";
    await button(page, "Move").click();
    await page.getByLabel(`Node ${owner}`).check();
    await confirm(page, "Move");
    await see(page, `on node ${owner}`);
  });

  await t.test("kill its node in the middle of an answer", async (t) => {
    const orphan = await signIn(await open(t, stage.nodes[owner]!.url));
    await see(orphan, "Nodes up");
    await say("Tell me a story.");
    await see(chat, "Once");
    await page.reload();
    await see(chat, "Once");
    process.kill(stage.nodes[owner]!.pid, "SIGKILL");
    await see(orphan, `Reconnecting to node ${owner}`);
    await orphan.getByRole("link", { name: "Open node c" }).waitFor();
    await orphan.close();
    await answers(3);
    assert.deepEqual(await page.locator(".answer").last().locator(".markdown").allInnerTexts(), ["Once upon a time a parcel came home."]);

    await visit(page, "cluster");
    await see(card(owner), "dead");
    await see(card((await api("GET", "agents/abc/desk")).node), "abc/desk");
    await inspect(page, "killed");
  });

  await t.test("drain and undrain", async () => {
    const other = card(owner === "a" ? "b" : "a");
    await button(other, "Drain").click();
    await confirm(page, "Drain");
    await button(other, "Undrain").click();
    await see(other, "alive");
  });

  await t.test("lose the network, then edit, clear and stop", async () => {
    await visit(page, "agents/abc%2Fdesk/definition");
    await page.getByLabel("Display name").fill("Front desk");
    await page.context().setOffline(true);
    await see(page, "Reconnecting");
    await page.context().setOffline(false);
    await page.getByText("Reconnecting").waitFor({ state: "detached" });
    await button(page, "Save").click();
    await see(page, "Saved.");
    assert.deepEqual((await api("GET", "agents/abc/desk/definition")).definition, { model, display_name: "Front desk", tools: ["workers/*"] });

    await page.getByRole("link", { name: "Chat" }).click();
    await button(page, "Clear").click();
    await confirm(page, "Clear");
    await see(chat, "No messages yet");
    await button(page, "Stop").click();
    await confirm(page, "Stop");
    await see(page.locator(".standing"), "asleep");
  });
});
