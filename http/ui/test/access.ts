import assert from "node:assert/strict";
import { test } from "node:test";
import { button, confirm, open, phone, see, signIn, visit } from "./browser";
import { api, until } from "./cluster";

test("a reader is offered nothing to change, and is signed out on revocation", async (t) => {
  const admin = await signIn(await open(t));
  await visit(admin, "tokens");
  await button(admin, "Create a token").click();
  await admin.getByLabel("Name").fill("auditor");
  await admin.getByLabel("Resources").fill("acme/*");
  await confirm(admin, "Create a token");

  const page = await open(t);
  await page.getByLabel("Token").fill("wrk_wrong");
  await page.keyboard.press("Enter");
  await page.getByRole("alert").waitFor();
  await signIn(page, await admin.getByLabel("The new token").inputValue());

  await see(page, "acme/support");
  assert.equal(await page.getByText(/odd\/|New agent/).count(), 0);
  const sections = await page.getByRole("navigation", { name: "Sections" }).getByRole("link").allTextContents();
  assert.deepEqual(sections.map((title) => title.replace(/\d/g, "")), ["Agents", "Approvals", "Templates", "Usage"]);
  const views = { "agents/acme%2Fsupport": "Deciding takes", "agents/acme%2Fsupport/definition": "Other keys", approvals: "What happened", tokens: "Not allowed" };
  for (const [address, text] of Object.entries(views)) {
    await visit(page, address);
    await see(page, text);
    const controls = await page.locator("main :is(button, input, textarea):not([readonly], [type=search])").allTextContents();
    assert.deepEqual(controls.filter((label) => !["Open", "Copy", "Raw", "Clear decided", "Export agent"].includes(label)), [], address);
  }

  await button(admin.getByRole("row", { name: "auditor" }), "Revoke").click();
  await confirm(admin, "Revoke");
  await visit(page, "agents");
  await see(page, "expired, or was revoked");
});

test("an approver on a phone settles a call in doubt", async (t) => {
  const { secret } = await api("POST", "tokens", { name: "phone", principal: "acme/@maria", roles: ["reader", "approver"], resources: ["acme/*"] });
  const page = await open(t);
  await page.setViewportSize(phone);
  await signIn(page, secret);
  await page.getByRole("link", { name: "Approvals" }).click();
  const question = page.getByRole("article", { name: "May have run" });
  await question.getByLabel("Note or reason").fill("The bank shows it as paid.");
  await button(question, "Deny: go on without it").click();
  await see(page.getByRole("article", { name: "Denied: " }), "Denied by acme/@maria.");
  await until("the run to end", async () => (await api("GET", "agents/acme/payables")).status === "idle");
  const { events } = await api("GET", "agents/acme/payables/events?types=wardrik.interrupt.resolved");
  const { decision, reason, resolved_by } = events[0].data;
  assert.deepEqual([decision, reason, resolved_by.id], ["rejected", "The bank shows it as paid.", "acme/@maria"]);
});
