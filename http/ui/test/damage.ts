import { test } from "node:test";
import { button, confirm, inspect, open, see, signIn } from "./browser";
import { define } from "./cluster";

// The tests share their cluster, so it is the answer that is damaged here, and not a disk.
test("the cluster shows damage, quarantine and its level", async (t) => {
  await define("lab/stuck", { model: "test:echo" });
  const page = await open(t);
  await page.route("**/v1/deployment/nodes", async (route) => {
    const cluster = await (await route.fetch()).json();
    cluster.nodes.find(({ name }: { name: string }) => name === "b").damaged = true;
    const quarantines = [{ agent: { id: "lab/stuck" }, cause: "a row is <b>damaged</b>", node: "a", since: new Date().toISOString() }];
    await route.fulfill({ json: { ...cluster, quarantines } });
  });
  await signIn(page);
  await see(page, /^Capability level [2-9]$/);
  await see(page.getByRole("article", { name: "Node b" }), "Damaged.");
  await see(page, "a row is <b>damaged</b>");
  await inspect(page, "damage");

  const cancelled = page.waitForRequest("**/v1/agents/lab%2Fstuck/cancel");
  await button(page, "Try again").click();
  await confirm(page, "Try again");
  await cancelled;
  await page.unrouteAll({ behavior: "ignoreErrors" });
});
