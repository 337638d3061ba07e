import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { button, confirm, inspect, openAt, see, visit } from "./browser";
import { api, define, home, reply } from "./cluster";
import { work } from "./worker";

test("everyday work", async (t) => {
  await define("day/desk", { model: "test:echo", display_name: "Lost Property" });
  const page = await openAt(t, "agents");

  await t.test("agents are found by name, and one does not fill the list", async () => {
    await Promise.all(["t-1", "t-2", "t-3", "t-4", "t-5", "tpyo"].map((name) => reply("day/desk", "Hello", `?conversation=${name}`)));
    await page.getByRole("searchbox").fill("lost prop");
    await page.getByText("acme/billing").waitFor({ state: "detached" });
    await page.getByRole("link", { name: "More conversations of day/desk" }).waitFor();
    assert.equal(await page.locator("a.name").count(), 4);
    await page.getByRole("searchbox").fill("tpyo");
    await page.getByRole("link", { name: "tpyo" }).click();
    await button(page, "Delete conversation").click();
    await confirm(page, "Delete conversation");
    assert.deepEqual((await api("GET", "agents?match=tpyo")).agents, []);
  });

  await t.test("a webhook is added, each scheme's curl line is accepted, and a lost secret shows", async () => {
    const SECRET = `whsec_${Buffer.from("not a real secret, but long").toString("base64")}`;
    await api("PUT", "secrets/HOOK?owner=day", { value: SECRET });
    await visit(page, "agents/day%2Fdesk/triggers");
    await button(page, "Add a trigger").click();
    await page.getByLabel("Name").fill("shared");
    await page.getByLabel("Fires").selectOption("webhook");
    await page.getByLabel("Secret").fill("HOOK");
    await page.getByLabel("Prompt").fill("See to it.");
    await inspect(page, "new-trigger");
    await confirm(page, "Add a trigger");
    for (const verify of ["standard", "github", "stripe", "slack"]) {
      await api("PUT", `agents/day/desk/triggers/${verify}`, { prompt: "See to it.", webhook: { secret: "${HOOK}", verify } });
    }
    await page.reload();
    await page.locator("pre").nth(4).waitFor();
    for (const curl of await page.locator("pre").allInnerTexts()) {
      const status = execFileSync("sh", ["-c", `${curl} -s -o /dev/null -w '%{http_code}'`], { env: { PATH: process.env.PATH, SECRET }, encoding: "utf8" });
      assert.equal(status, "202", curl);
    }
    await api("DELETE", "secrets/HOOK?owner=day");
    await page.reload();
    await see(page, "day has no such secret");
    await page.getByRole("link", { name: "Set it in Secrets" }).first().click();
    assert.equal(await page.getByLabel("Owner").inputValue(), "day");
  });

  await t.test("a worker has its name, and says what was skipped", async (t) => {
    await work(t, { weigh: { description: "Weighs.", run: () => "" }, "two words": { description: "Misnamed.", run: () => "" } });
    await visit(page, "workers");
    await see(page, "shop · 1 worker");
    await see(page, "two words was skipped: a name is");
  });

  await t.test("a node's card has those at work first", async () => {
    const { node } = await api("GET", "agents/acme/support");
    await define("aaa/idle", { model: "test:echo" });
    await api("POST", "agents/aaa/idle/move", { node });
    await visit(page, "cluster");
    const card = page.getByRole("article", { name: `Node ${node}` });
    await see(card, "acme/support");
    assert.match((await card.getByRole("img").first().getAttribute("aria-label"))!, /running|parked/);
  });

  await t.test("/ leads to the dashboard", async () => assert.equal((await fetch(home)).url, `${home}/ui/`));
});
