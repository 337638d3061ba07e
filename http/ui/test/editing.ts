import assert from "node:assert/strict";
import { test } from "node:test";
import { button, confirm, inspect, openAt, see, signIn, visit } from "./browser";
import { api, define, mint } from "./cluster";

const address = "agents/edit%2Fme";
const stored = async () => (await api("GET", "agents/edit/me/definition")).definition;

test("a definition", async (t) => {
  await define("edit/me", { model: "test:echo" });
  const page = await openAt(t, `${address}/definition`);
  const name = page.getByLabel("Display name");
  const save = () => button(page, "Save").click();
  const put = (url: URL) => url.pathname.endsWith("edit%2Fme");

  await t.test("is sent as typed, so a repeated key is refused", async () => {
    await page.getByLabel("Policy").fill('{"deny": ["a/*"], "deny": ["b/*"]}');
    await save();
    await see(page.getByRole("alert"), "deny");
    assert.equal((await stored()).policy, undefined);
    await button(page, "Discard my edit").click();
    await button(page, "Discard my edit").waitFor({ state: "detached" });
  });

  await t.test("shows a refusal that belongs to no field inside the window", async () => {
    await page.setViewportSize({ width: 1280, height: 500 });
    await page.route(put, (route) => (route.request().method() === "PUT" ? route.fulfill({ status: 507, json: { error: { type: "internal", message: "the disk is full" } } }) : route.fallback()));
    await name.fill("Mine");
    await save();
    await see(page, "the disk is full");
    const { y, height } = (await page.getByText("the disk is full").boundingBox())!;
    assert(y >= 0 && y + height <= 500);
    await page.unroute(put);
  });

  await t.test("keeps the edit through a conflict", async () => {
    await define("edit/me", { model: "test:echo", description: "Theirs" });
    await save();
    await see(page.getByRole("dialog"), '"description": "Theirs"');
    await inspect(page, "conflict");
    await confirm(page, "Back");
    assert.equal(await name.inputValue(), "Mine");
    await save();
    await confirm(page, "Save mine over it");
    await see(page, "Saved.");
    assert.equal((await stored()).display_name, "Mine");
  });

  await t.test("is no conflict with itself when an answer is lost", async () => {
    await page.route(put, (route) => (route.request().method() === "PUT" ? route.fetch().then(() => route.abort()) : route.fallback()));
    for (const text of ["Lost once", "Lost twice"]) {
      await name.fill(text);
      await page.getByText("Saved.").waitFor({ state: "detached" });
      await save();
      await see(page, "Saved.");
      assert.equal((await stored()).display_name, text);
    }
  });
});

test("a draft of a definition and the Triggers tab", async (t) => {
  const page = await openAt(t, "agents");
  const tab = (name: string) => page.getByRole("link", { name, exact: true }).click();
  let agents = 0;
  async function draft(label: string, text: string) {
    const agent = `edit/timed${++agents}`;
    await define(agent, { model: "test:echo", triggers: [{ name: "old", every: "24h", prompt: "Old." }] });
    await visit(page, `agents/${encodeURIComponent(agent)}/definition`);
    await page.getByRole("heading", { name: agent }).waitFor();
    await page.getByLabel(label).fill(text);
    return agent;
  }
  async function addTrigger() {
    await tab("Triggers");
    await button(page, "Add a trigger").click();
    for (const [label, text] of [["Name", "new"], ["Every", "12h"], ["Prompt", "New."]] as const) await page.getByLabel(label, { exact: true }).fill(text);
    await confirm(page, "Add a trigger");
  }
  async function save() {
    await tab("Definition");
    await button(page, "Save").click();
    await page.getByText("Saved.", { exact: true }).or(page.getByRole("dialog")).waitFor();
  }
  async function holds(agent: string, instructions: string | undefined, triggers: string[]) {
    const { definition } = await api("GET", `agents/${agent}/definition`);
    assert.deepEqual([definition.instructions, definition.triggers.map(({ name }: { name: string }) => name)], [instructions, triggers]);
  }

  await t.test("do not conflict when a trigger is added or removed", async () => {
    const agent = await draft("Instructions", "Mine.");
    await addTrigger();
    await button(page, "Remove").first().click();
    await confirm(page, "Remove");
    await page.reload();
    await save();
    await holds(agent, "Mine.", ["new"]);
    await inspect(page, "draft-and-trigger");
  });

  await t.test("keep a trigger that was typed into the draft", async () => {
    const agent = await draft("Triggers", '[{"name": "typed", "every": "6h", "prompt": "Typed."}]');
    await addTrigger();
    await save();
    await holds(agent, undefined, ["typed", "new"]);
  });

  await t.test("leave half-typed triggers as they are", async () => {
    await draft("Triggers", '[{"name": "ty');
    await addTrigger();
    await tab("Definition");
    assert.equal(await page.getByLabel("Triggers").inputValue(), '[{"name": "ty');
  });

  await t.test("still show what someone else has saved, and only that", async () => {
    const agent = await draft("Instructions", "Mine.");
    await define(agent, { ...(await api("GET", `agents/${agent}/definition`)).definition, instructions: "Theirs.\nAll theirs." });
    await addTrigger();
    await save();
    assert.deepEqual(await page.getByRole("dialog").locator("ins, del").allTextContents(), ["+ Theirs.\n+ All theirs."]);
    await confirm(page, "Save mine over it");
    await see(page, "Saved.");
    await holds(agent, "Mine.", ["old", "new"]);
  });
});

test("Settings is sent as typed, shows the difference first, and is restored", async (t) => {
  const settings = () => api("GET", "deployment/settings");
  const before = await settings();
  const page = await openAt(t, "settings");
  await page.getByLabel("JSON").fill('{"endpoints": {}, "endpoints": {}}');
  await button(page, "Save").click();
  await confirm(page, "Save");
  await see(page.getByRole("alert"), "endpoints");

  await page.getByLabel("JSON").fill("");
  await button(page, "Save").click();
  await see(page.getByRole("dialog").locator("del"), '"retention_days": 30');
  assert.deepEqual(await settings(), before);
  await confirm(page, "Save");
  await see(page, "Saved.");
  assert.notDeepEqual(await settings(), before);

  await page.getByText("Earlier versions").click();
  await see(page, "in force");
  await see(page, "Empty, as on a new cluster");
  await inspect(page, "versions");
  await button(page, "Restore").first().click();
  await confirm(page, "Restore");
  assert.deepEqual(await settings(), before);
});

test("drafts outlast another view, a failed poll and a lapsed token", async (t) => {
  const { token, secret } = await mint("short-lived");
  const page = await openAt(t, address, secret);
  const drafts = [[address, "Message"], [`${address}/definition`, "Instructions"], ["settings", "JSON"]] as const;
  const field = (label: string) => page.getByLabel(label, { exact: true });
  async function areKept() {
    for (const [view, label] of drafts) {
      await visit(page, view);
      assert.equal(await field(label).inputValue(), `Half of a ${label}`);
    }
  }
  for (const [view, label] of drafts) {
    await visit(page, view);
    await field(label).fill(`Half of a ${label}`);
  }
  await areKept();

  await visit(page, address);
  await field("Message").waitFor();
  await page.route("**/v1/agents/**", (route) => route.fulfill({ status: 500, body: "" }));
  await see(page, "The server answered 500");
  assert.equal(await field("Message").inputValue(), "Half of a Message");
  await page.unrouteAll();

  await api("DELETE", `tokens/${token.id}`);
  await see(page, "expired, or was revoked");
  await signIn(page);
  await areKept();
});
