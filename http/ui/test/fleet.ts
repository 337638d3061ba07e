import assert from "node:assert/strict";
import { test } from "node:test";
import { button, confirm, inspect, open, see, signIn, visit } from "./browser";
import { api, define, model, reply, until } from "./cluster";

const versionOf = async (agent: string) => (await api("GET", `agents/${agent}/resolved`)).template.version;

test("a fleet", async (t) => {
  const page = await signIn(await open(t));
  const settings = await api("GET", "deployment/settings");
  await api("PUT", "deployment/settings", { ...settings, imposed: [{ resources: ["fleet/*"], shared: true, policy: { budget: { usd: 1, per: "month" } } }] });
  t.after(() => api("PUT", "deployment/settings", settings));
  const shops = ["fleet/birch", "fleet/cedar", "fleet/maple"];

  async function saveDraft(instructions: string) {
    await page.getByLabel("Definition, as JSON").fill(JSON.stringify({ model, instructions }));
    await button(page, "Save as a draft").click();
  }
  async function rollOut(version: number, percent: string) {
    await button(page, `Roll out version ${version}`).first().click();
    await page.getByLabel("Percent of the agents").fill(percent);
    await confirm(page, `Roll out version ${version}`);
  }

  await t.test("a template is written, compared, rolled out and rolled back", async () => {
    await visit(page, "templates?new=1");
    await page.getByLabel("ID").fill("fleet/shop");
    await saveDraft("Be brief.\nBe kind.");
    await rollOut(1, "100");
    await Promise.all(shops.map((shop) => define(shop, { template: "fleet/shop" })));

    await page.getByRole("link", { name: "Edit version 1" }).click();
    await saveDraft("Be brief.\nBe <b>bold</b>.");
    await see(page.locator("ins"), "Be <b>bold</b>.");
    assert.doesNotMatch(await page.locator("del").innerText(), /brief/);
    assert.equal(await versionOf(shops[0]!), 1);

    await rollOut(2, "50%");
    await Promise.all(shops.map((shop) => reply(shop, "Hello")));
    await see(page.getByRole("region", { name: "Rollout" }), /\$0\.00\d+/);
    await inspect(page, "template");
    await rollOut(2, "100");
    await see(page, "Version 2 is live, for 3 agents.");
    await button(page, "Roll back to version 1").click();
    await until("the rollback", async () => (await versionOf(shops[0]!)) === 1);

    await visit(page, "templates");
    await see(page.getByRole("row").filter({ hasText: "fleet/shop" }), "version 1");
    await inspect(page, "templates");
  });

  await t.test("one click never rolls back to a draft, and a draft says which vars are missing", async () => {
    await api("PUT", "templates/fleet/shop?draft=true", { model, instructions: "A draft for {{town}}." });
    await api("PUT", "templates/fleet/shop", { model, instructions: "The fourth." });
    await visit(page, "agents/fleet%2Fbirch");
    await page.getByRole("link", { name: "fleet/shop" }).click();
    await see(page, "Version 4 is live");
    assert.deepEqual(await page.getByRole("button", { name: "Roll back" }).allInnerTexts(), ["Roll back to version 1"]);
    await page.getByRole("link", { name: "Version 3", exact: true }).click();
    await see(page, "the var town, so the runs of 3 agents without it would fail");
    await button(page, "Roll out version 3").click();
    await see(page.getByRole("dialog"), "the var town");
    await confirm(page, "Back");
  });

  await t.test("a new template does not take the name of one that exists", async () => {
    await visit(page, "templates?new=1");
    await page.getByLabel("ID").fill("fleet/shop");
    await saveDraft("An impostor.");
    await see(page.getByRole("alert"), "fleet/shop exists already");
    assert.equal((await api("GET", "templates/fleet/shop")).latest, 4);
  });

  await t.test("an agent is made from a template, and an edit does not give it back the template's tools", async () => {
    const stored = async () => (await api("GET", "agents/fleet/oak/definition")).definition;
    await visit(page, "templates/fleet%2Fshop");
    await page.getByRole("link", { name: "New agent" }).click();
    await page.getByLabel("ID", { exact: true }).fill("fleet/oak");
    await button(page, "Create agent").click();
    await see(page, "No messages yet");
    assert.deepEqual(await stored(), { template: "fleet/shop" });

    await define("fleet/oak", { template: "fleet/shop", tools: [] });
    await page.getByRole("link", { name: "Definition" }).click();
    await page.getByLabel("Display name").fill("Oak");
    await button(page, "Save").click();
    await see(page, "Saved.");
    assert.deepEqual(await stored(), { template: "fleet/shop", display_name: "Oak", tools: [] });
  });

  await t.test("the audit log says what was rolled out", async () => {
    await visit(page, "audit?subject=Templates");
    await see(page, "fleet/shop version 2 · to 50% · by deployment");
  });

  await t.test("a difference shows instructions as text, and hides no change", async () => {
    const versions = [
      { instructions: 'Be brief.\nSay "hello".' },
      { instructions: 'Be brief.\nSay "good day".\u202e', description: "Polite" },
      { instructions: 'Be brief.\nSay "good day".\u202e\n', description: "Polite" },
    ];
    for (const version of versions) await api("PUT", "templates/fleet/text", { model, ...version });
    await visit(page, "templates/fleet%2Ftext?version=2&against=1");
    await see(page.locator("ins"), '"description": "Polite"');
    const lines = page.getByRole("group", { name: "Difference" }).first().locator("> *");
    assert.deepEqual(await lines.allTextContents(), ["  Be brief.", '- Say "hello".', '+ Say "good day".\\u202e']);
    await inspect(page, "template-difference");
    await visit(page, "templates/fleet%2Ftext?version=3&against=2");
    await page.locator("del").first().waitFor({ state: "detached" });
    await page.locator("ins").waitFor();
  });

  for (const percent of ["100", "50"]) {
    await t.test(`a version that was rolled back from ${percent}% is offered only to someone who opens it`, async () => {
      const id = `fleet/undone${percent}`;
      await api("PUT", `templates/${id}`, { model, instructions: "Good." });
      await api("PUT", `templates/${id}?draft=true`, { model, instructions: "Bad." });
      await visit(page, `templates/${encodeURIComponent(id)}?version=2`);
      await page.getByRole("heading", { name: id }).waitFor();
      await rollOut(2, percent);
      await button(page, "Roll back to version 1").click();
      await button(page, "Roll back to version 1").waitFor({ state: "detached" });
      await see(page, "Version 1 is live");
      assert.deepEqual(await page.getByRole("button", { name: "Roll out" }).allInnerTexts(), []);
      await see(page.getByRole("region", { name: "Definition" }), "Good.");
      await see(page, "Edit version 1");
      await inspect(page, `rolled-back-${percent}`);
      await page.getByRole("link", { name: "Version 2", exact: true }).click();
      await button(page, "Roll out version 2").waitFor();
    });
  }

  await t.test("usage has charts, budgets and the API's figures", async () => {
    await visit(page, "usage");
    await page.getByRole("img", { name: "Spend over 30 days" }).waitFor();
    await see(page.getByRole("region", { name: "Shared budgets" }), /\$0\.0\d+ of \$1\.00 this month/);
    await see(page, "fleet/cedar");
    await inspect(page, "usage");
    await page.getByRole("link", { name: "By template" }).click();
    await page.getByRole("row").filter({ hasText: "fleet/shop" }).getByRole("cell", { name: "3", exact: true }).waitFor();
  });
});
