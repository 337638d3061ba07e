import { test } from "node:test";
import { button, inspect, open, see, signIn, visit } from "./browser";
import { fill } from "./sample";

const support = "agents/acme%2Fsupport";

/** Each view's name, its address, and text that it shows once it has loaded. */
const views: [string, string, string][] = [
  ["cluster", "cluster", "peak"],
  ["agents", "agents", "acme/weekly-report"],
  ["new", "agents?new=1", "Other keys"],
  ["chat", support, "Needs approval"],
  ["events", `${support}/events`, "run.interrupted"],
  ["definition", `${support}/definition`, "Forget agent"],
  ["triggers", `${support}/triggers`, "Europe/Lisbon"],
  ["approvals", "approvals", "What happened"],
  ["workers", "workers", "workers/lookup_order"],
  ["tokens", "tokens", "acme/@maria"],
  ["secrets", "secrets", "HELPDESK_HOOK"],
  ["settings", "settings", "Its keys include"],
  ["audit", "audit", "token.created"],
];

test("every view is accessible, in both themes and on a phone", async (t) => {
  const page = await open(t);
  await button(page, "Sign in").waitFor();
  await inspect(page, "sign-in");
  await signIn(page);
  await see(page, "Create your first agent");
  await inspect(page, "empty");

  await fill(t);
  for (const [name, address, text] of views) {
    await visit(page, address);
    await see(page, text);
    await inspect(page, name);
  }

  await visit(page, `${support}/runs`);
  await page.locator(".opener").last().click();
  await see(page.getByRole("list", { name: "Waterfall" }), "Approval");
  await inspect(page, "runs");

  await visit(page, "tokens");
  await button(page, "Create a token").click();
  await inspect(page, "dialog");
});
