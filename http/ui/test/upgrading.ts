import assert from "node:assert/strict";
import { test } from "node:test";
import { button, openAt, see, visit } from "./browser";
import { api, define, model } from "./cluster";

// The tests share their cluster, whose level cannot fall, so the refusals are played here.
test("below capability level 2", async (t) => {
  await define("old/slow", { model });
  t.after(() => api("DELETE", "agents/old/slow"));
  for (const content of ["A saga.", "A second saga."]) await api("POST", "agents/old/slow/messages", { content });
  const page = await openAt(t, "agents/old%2Fslow");
  const refusal = { status: 503, json: { error: { type: "upgrade_needed", message: "this needs capability level 2" } } };
  const statuses = async () => (await api("GET", "agents/old/slow/runs")).runs.map((run: { status: string }) => run.status);

  await t.test("Cancel run spares the next run, if its own has ended meanwhile", async () => {
    await page.route("**/runs/*/cancel", (route) => route.fetch().then(() => route.fulfill(refusal)), { times: 1 });
    const checked = page.waitForResponse("**/runs?limit=1");
    await button(page, "Cancel run").click();
    await checked;
    await see(page.locator(".answer.cancelled ~ .answer.running"), "-and-on");
    assert.deepEqual(await statuses(), ["running", "cancelled"]);
  });

  await t.test("Cancel run ends its run", async () => {
    await page.route("**/runs/*/cancel", (route) => route.fulfill(refusal));
    await button(page, "Cancel run").click();
    await page.locator(".answer.cancelled").nth(1).waitFor();
  });

  await t.test("a view that needs the level says so, and is no outage", async () => {
    await page.route("**/v1/templates/**", (route) => route.fulfill(refusal));
    await visit(page, "templates/old%2Fbase");
    await see(page.getByRole("alert"), "needs capability level 2");
    assert.equal(await page.getByText("Reconnecting").count(), 0);
  });
});
