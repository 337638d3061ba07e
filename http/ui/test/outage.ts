import assert from "node:assert/strict";
import { test } from "node:test";
import { button, confirm, inspect, open, openAt, see, signIn, visit } from "./browser";
import { api, define, reply, stage, until } from "./cluster";

test("a move that outlasts other requests' patience shows progress, and then success", async (t) => {
  await define("slow/mover", { model: "test:echo" });
  await reply("slow/mover", "Hello");
  const to = (await api("GET", "agents/slow/mover")).node === "a" ? "b" : "a";
  const page = await openAt(t, "agents/slow%2Fmover");
  await button(page, "Move").click();
  await page.getByLabel(`Node ${to}`).check();
  // In place of waiting 45 s, a request with less patience than that is given none.
  await page.evaluate("const timeout = AbortSignal.timeout; AbortSignal.timeout = (ms) => timeout(ms > 20_000 && ms < 45_000 ? 0 : ms)");
  await page.route("**/move", (route) => see(page, "Moving…").then(() => route.fallback()));
  await confirm(page, "Move");
  await see(page, `on node ${to}`);
});

test("draining the last node warns, and is then a problem", async (t) => {
  const undrain = (node: string) => api("DELETE", `deployment/nodes/${node}/drain`);
  const page = await openAt(t, "cluster");
  try {
    for (const node of ["a", "b"]) await api("POST", `deployment/nodes/${node}/drain`);
    await button(page, "Undrain").nth(1).waitFor();
    await button(page, "Drain").click();
    await see(page.getByRole("dialog"), "No other node takes agents");
    await confirm(page, "Drain");
    await see(page, "No node takes agents");
    assert.equal(await page.getByText("Every node is up").count(), 0);
    await inspect(page, "drained");
  } finally {
    for (const node of ["a", "b", "c"]) await undrain(node);
  }
});

test("a page whose node is frozen, or has no quorum, says so and offers the others", async (t) => {
  const signal = (name: NodeJS.Signals, nodes: string[]) => nodes.forEach((node) => process.kill(stage.nodes[node]!.pid, name));
  const page = await signIn(await open(t, stage.nodes.a!.url));
  await visit(page, "cluster");
  for (const frozen of [["a"], ["b", "c"]]) {
    await see(page, "Every node is up");
    signal("SIGSTOP", frozen);
    try {
      await see(page, "Reconnecting to node a");
      await see(page.locator("main.stale"), "These are the last figures");
      assert.equal(await page.getByRole("link", { name: "Open node c" }).getAttribute("href"), `${stage.nodes.c!.url}/ui/#/cluster`);
      if (frozen.length === 1) await inspect(page, "frozen");
    } finally {
      signal("SIGCONT", frozen);
    }
  }
  await until("every node to be ready", async () => (await Promise.all(Object.values(stage.nodes).map(({ url }) => fetch(`${url}/readyz`)))).every(({ ok }) => ok));
  await see(page, "Every node is up");
});
